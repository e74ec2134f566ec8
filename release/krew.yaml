# The manifest for krew. release/build.sh fills in the version, and adds a platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: kinformer
spec:
  version: vVERSION
  shortDescription: See inside a running Go controller
  description: |
    Shows a controller's informer caches, index buckets, delta queues, listener
    backlogs and workqueues, and names what is wrong with it:

      kubectl kinformer attach deploy/my-operator -n shop
  caveats: |
    Attaching adds an ephemeral container to the pod, and asks before it does.
  platforms:
