with:
  - calls: [{ load_skill: { skill_name: commit-message } }]
  - say: "```\ncart: round the total to cents\n```\n\nThe opening hours in README.md are unrelated; I would split them off."
without:
  - calls: [{ bash: { command: git diff --cached } }]
  - say: "```\nRound the total, and add opening hours\n```"
without#3:
  - calls: [{ bash: { command: git diff --cached } }]
  - say: "These are two changes, so make separate commits:\n\n```\nRound the total\n```"
