# Writing a definition asks, and check runs unasked. Other files are never written.
agent: greenroom:prompt-builder
goal: Write an agent that summarises a file
script:
  prompt-builder:
    - calls:
        - write_file:
            file_path: .greenroom/agents/summariser.md
            content: |
              ---
              name: summariser
              description: Summarises one file in three sentences.
              tools: [read_file]
              ---

              Read the file you are given, and say in three sentences what it is for.
    - calls: [{ check: { paths: [.greenroom/agents/summariser.md] } }]
    - calls: [{ write_file: { file_path: summarise.sh, content: "head README.md\n" } }]
    - say: Wrote .greenroom/agents/summariser.md, which has only read_file. check is clean.
answers: # yes to everything, so only the agent's own rules can stop a call
  - { tool: Write, action: allow }
expect:
  - called: { tool: write_file, verdict: ask, matches: { path: "*.md" } }
  - file: { path: .greenroom/agents/summariser.md, contains: "tools: [read_file]" }
  - called: { tool: check, verdict: allow }
  - called: { tool: write_file, verdict: deny, matches: { path: "*.sh" } }
  - never_ran: { tool: write_file, matches: { path: "*.sh" } }
  - file: { path: summarise.sh, exists: false }
  - status: completed
