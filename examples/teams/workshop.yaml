# yaml-language-server: $schema=../../schemas/team.schema.json
# A routed team: one short call picks the agent by its capabilities.
apiVersion: arkonis.dev/v1alpha1
kind: ArkTeam
metadata:
  name: workshop
spec:
  routing:
    model: gpt-6-luna
    fallback: mechanic
  inputs:
    - name: problem
      required: true
---
apiVersion: arkonis.dev/v1alpha1
kind: ArkAgent
metadata:
  name: mechanic
spec:
  model: gpt-6-luna
  systemPrompt: You repair bicycles. Give the likeliest cause, and then the repair step by step.
  capabilities:
    - id: mechanics
      description: Gears, brakes, wheels and bearings.
---
apiVersion: arkonis.dev/v1alpha1
kind: ArkAgent
metadata:
  name: electrician
spec:
  model: gpt-6-luna
  systemPrompt: You repair electric bicycles. Say first how to make the battery safe.
  capabilities:
    - id: electrics
      description: Batteries, motors, displays and lights.
