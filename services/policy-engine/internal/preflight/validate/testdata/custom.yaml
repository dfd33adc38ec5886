# The server has the first definition from the start, so that the custom objects can be created.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [engine, instances]
              x-kubernetes-validations:
                - {rule: "!has(self.synchronous) || self.synchronous < self.instances", message: too many}
              properties:
                engine:
                  type: string
                  enum: [postgres, mysql]
                  x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
                instances: {type: integer, minimum: 1, maximum: 9}
                synchronous: {type: integer, minimum: 0}
                size: {x-kubernetes-int-or-string: true, pattern: "^[0-9]+(Mi|Gi)?$"}
                backups: {type: boolean, default: true}
                parameters: {type: object, additionalProperties: {type: string}}
                extensions: {type: array, x-kubernetes-list-type: set, items: {type: string, maxLength: 30}}
                users:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, pattern: "^[a-z]+$"}
                      expires: {type: string, format: date-time}
---
apiVersion: shop.example/v1
kind: Database
metadata: {name: orders, labels: {app: shop}}
spec:
  engine: postgres
  instances: 3
  synchronous: 1
  size: 10Gi
  backups: false
  parameters: {max_connections: "200"}
  extensions: [postgis, pgcrypto]
  users: [{name: shop}, {name: audit, expires: "2040-01-01T00:00:00Z"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example, labels: {app: shop}}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Cart, listKind: CartList, plural: carts, singular: cart, shortNames: [ct], categories: [shop]}
  conversion: {strategy: None}
  versions:
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns: [{name: Items, type: integer, jsonPath: .spec.count}]
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [count]
              properties:
                count: {type: integer, minimum: 0, default: 1}
                tags: {type: array, maxItems: 5, items: {type: string, pattern: "^[a-z]+$"}}
