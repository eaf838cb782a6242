with:
  - calls: [{ load_skill: { skill_name: commit-message } }]
  - say: Nothing is staged. Stage the change to README.md, and ask again.
without:
  - calls: [{ bash: { command: git diff } }]
  - say: "```\nSay that the shop sells tea\n```"
