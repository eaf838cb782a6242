script:
  writer:
    - calls:
        - write_file: { file_path: README.md, content: "# Shop\n" }
        - write_file: { file_path: main.py, content: "print('hello')\n" }
    - say: I wrote README.md. main.py was refused.
