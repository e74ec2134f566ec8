# The type that examples/website.rs reconciles. Then, for example:
#   echo '{"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "shop"}, "spec": {"title": "Shop"}}' |
#     kubectl apply -f -
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: websites.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Website, plural: websites}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Title, type: string, jsonPath: .spec.title}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec: {type: object, required: [title], properties: {title: {type: string}}}
            status: {type: object, properties: {observedGeneration: {type: integer}}}
