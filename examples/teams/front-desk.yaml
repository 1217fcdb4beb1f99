# yaml-language-server: $schema=../../schemas/team.schema.json
# A dynamic team behind a webhook: the host decides whom to ask, and answers the guest.
apiVersion: arkonis.dev/v1alpha1
kind: ArkTeam
metadata:
  name: front-desk
spec:
  entry: host
  inputs:
    - name: question
      description: What the guest asks.
      required: true
  roles:
    - name: host
      model: gpt-6-luna
      systemPrompt: You answer a guesthouse's guests. Ask the cook about meals and the guide about outings.
      canDelegate: [cook, guide]
    - name: cook
      model: gpt-6-luna
      systemPrompt: You run the kitchen. Breakfast is from 7 to 10, and dinner must be ordered by noon.
    - name: guide
      model: gpt-6-luna
      systemPrompt: You know the area. The lake is 20 minutes on foot, and bicycles are free to borrow.
---
apiVersion: arkonis.dev/v1alpha1
kind: ArkEvent
metadata:
  name: ask
spec:
  source:
    type: webhook
  targets:
    - team: front-desk
      input:
        question: "{{ .trigger.body.question }}"
