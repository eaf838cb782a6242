# What the scripted model replies, for `eval --scripted` and the tour. The graders run for real.
with:
  - calls: [{ load_skill: { skill_name: commit-message } }]
  - say: "```\ncart: refuse an empty cart\n```"
without:
  - calls: [{ bash: { command: git diff --cached } }]
  - say: "```\nAdd a check for empty carts\n```"
without#2:
  - calls: [{ bash: { command: git log --format=%s } }, { bash: { command: git diff --cached } }]
  - say: "```\ncart: raise on an empty cart\n```"
