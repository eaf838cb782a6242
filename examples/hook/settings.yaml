# Copy this folder's files to .greenroom/, and run `greenroom trust`.
hooks:
  - { trigger: before_tool, tool: Write, command: sh .greenroom/keep-lock-files.sh, fail_closed: true }
