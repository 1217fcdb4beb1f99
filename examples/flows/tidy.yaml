# yaml-language-server: $schema=../../schemas/flow.schema.json
flow: tidy
description: Packs the log files, and removes them once a person agrees. A model explains a failure.
nodes:
  - { id: find, use: fs.glob, with: { pattern: "**/*.log" } }
  - {
      id: pack,
      use: shell.run-command,
      with: { command: "tar czf {{ input.name ?? 'logs.tgz' }} -- {{ find.paths }}" },
    }
  - { id: remove, use: shell.run-command, with: { command: "rm -- {{ find.paths }}" } }
  - { id: why, use: ai.generate, with: { model: gpt-6-luna, prompt: "Explain: {{ pack.error }}" } }
edges:
  - { from: find, to: pack, when: "{{ $count(find.paths) }} > 0" }
  - { from: pack, to: remove }
  - { from: pack, to: why, on: fail }
output: { logs: "{{ find.paths }}", advice: "{{ why.text }}" }
