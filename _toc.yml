format: jb-book
root: chapters/index
parts:
  - caption: Chapters
    numbered: true
    chapters:
      - file: chapters/channel-attention
  - caption: Appendix
    chapters:
      - file: chapters/claims
      - file: chapters/references
