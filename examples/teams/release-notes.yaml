# yaml-language-server: $schema=../../schemas/team.schema.json
# A pipeline: sort the changes, write the notes, and add upgrade steps only if something breaks.
apiVersion: arkonis.dev/v1alpha1
kind: ArkSettings
metadata:
  name: house-style
spec:
  temperature: "0.3"
  fragments:
    - name: voice
      text: Write plainly, for people who use the product and have not read its code.
---
apiVersion: arkonis.dev/v1alpha1
kind: ArkTeam
metadata:
  name: release-notes
spec:
  timeoutSeconds: 300
  maxTokens: 50000
  inputs:
    - name: changes
      description: The subjects of the release's commits.
      required: true
    - name: version
      default: the next release

  roles:
    - name: sorter
      model: gpt-6-luna
      systemPrompt: You sort changes into features and fixes, and say whether any breaks existing use.
    - name: writer
      model: gpt-6-luna
      systemPrompt: You write release notes in Markdown.
      settingsRefs:
        - name: house-style

  pipeline:
    - role: sorter
      inputs:
        changes: "{{ .input.changes }}"
      outputSchema: |
        {
          "type": "object",
          "properties": {
            "features": { "type": "array", "items": { "type": "string" } },
            "fixes": { "type": "array", "items": { "type": "string" } },
            "breaking": { "type": "boolean" }
          },
          "required": ["features", "fixes", "breaking"]
        }

    - name: notes
      role: writer
      dependsOn: [sorter]
      inputs:
        prompt: |
          Write the notes for {{ .input.version }}.
          {{- range .steps.sorter.data.features }}
          - Feature: {{ . }}
          {{- end }}
          {{- range .steps.sorter.data.fixes }}
          - Fix: {{ . }}
          {{- end }}
      validate:
        rejectPatterns: ['(?i)\b(exciting|thrilled)\b']
        semantic: The notes say what changed for the user, and promise nothing about the future.
        onFailure: retry

    - name: upgrade
      role: writer
      dependsOn: [sorter]
      if: "{{ .steps.sorter.data.breaking }}"
      inputs:
        prompt: List the steps that users must take to upgrade.
        changes: "{{ .input.changes }}"

  output: |
    {{ .steps.notes.output }}
    {{- with .steps.upgrade.output }}

    ## Upgrading

    {{ . }}
    {{- end }}
