schema_version: "1.1"
name: unrelated-changes
context:
  scaffold_script: scaffold.sh
