# deploy/make-secrets.sh deploy/secrets && kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: troupe

resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/nodes.yaml
  - kubernetes/autoscaler.yaml

images:
  # Name your own image, which holds your workflows.
  - { name: troupe, newName: registry.example/troupe, newTag: "1" }

# Generated names end in a hash, so a change to any of these files rolls the pods that use it.
configMapGenerator:
  - { name: nats-config, files: [nats/cluster.conf, nats/permissions.conf] }
  - { name: nats-ca, files: [secrets/ca.pem] }
secretGenerator:
  - { name: nats-tls, files: [secrets/ca.pem, secrets/server.pem, secrets/server.key] }
  - { name: nats-passwords, envs: [secrets/nats.env] }
  - { name: nats-logins, files: [secrets/logins/boards.conf] }
  - { name: node-login, envs: [secrets/node.env] }
