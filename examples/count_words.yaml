# planloop run --plan examples/count_words.yaml --input file=README.md
steps:
  - id: text
    tool: read_file
    args: {path: "{{inputs.file}}"}
  - id: count
    tool: python
    args:
      code: print(len({{text}}.split()))
  - id: save
    tool: write_file
    args: {path: word-count.txt, text: "{{inputs.file}} has {{count}} words.\n"}
merge: {tool: echo, args: {text: "{{count}} words"}}
