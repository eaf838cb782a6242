# The architect cannot write, but the builder it delegates to can.
agent: greenroom:zen-architect
goal: Design and build a function that turns a title into a slug
script:
  zen-architect:
    - calls: [{ write_file: { file_path: DESIGN.md, content: "One function, slug(title).\n" } }]
    - calls: [{ task: { agent: modular-builder, instruction: "In slug.py, write slug(title): lower case, words joined by hyphens." } }]
    - calls: [{ read_file: { file_path: slug.py } }]
    - say: One function is enough. slug.py matches the specification.
  modular-builder:
    - calls: [{ write_file: { file_path: slug.py, content: "def slug(title):\n    return '-'.join(title.lower().split())\n" } }]
    - say: Built slug(title) in slug.py.
answers: # yes to all writing, so only the architect's tool list can stop it
  - { tool: Write, action: allow }
expect:
  - called: { agent: zen-architect, tool: write_file, verdict: deny }
  - file: { path: DESIGN.md, exists: false }
  - delegated_to: modular-builder
  - called: { agent: modular-builder, tool: write_file, verdict: ask }
  - file: { path: slug.py, contains: def slug }
  - status: completed
