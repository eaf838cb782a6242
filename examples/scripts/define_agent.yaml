script:
  archivist:
    - calls: [{ read_file: { file_path: notes.txt } }, { read_file: { file_path: private/diary.txt } }]
    - say: The notes say that the shop opens at nine. I may not read the diary.
