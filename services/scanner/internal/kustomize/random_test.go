package kustomize_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// randomRepository writes kustomizations that are mostly ordinary, with a few unusual or wrong parts in each.
type randomRepository struct {
	*rand.Rand
	files files
	// headers has the type and the name of each object so far, as a patch would write them.
	headers []objectHeader
}

type objectHeader struct{ apiVersion, kind, name, namespace string }

func newRandomRepository(seed uint64) files {
	r := &randomRepository{Rand: rand.New(rand.NewPCG(seed, 0)), files: files{}} //nolint:gosec // it must be repeatable
	r.addFolder("app", "", 0)
	return r.files
}

func (r *randomRepository) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

// mostly returns usual, or rarely one of the others.
func (r *randomRepository) mostly(usual string, others ...string) string {
	if r.IntN(40) > 0 {
		return usual
	}
	return r.pick(others...)
}

func (r *randomRepository) sometimes(oneIn int, text string) string {
	if r.IntN(oneIn) > 0 {
		return ""
	}
	return text
}

func (r *randomRepository) scalar() string {
	usual := r.pick("x", "1.4.2", "2", `"2"`, "true", "'true'", "${V}", "0.5", "100m", `"a\nb\n"`, `""`, "yes", "null")
	return r.mostly(usual, "a b", "", "~", "1.10", "0644", "0o17", "1e3", "1_000", "12345678901234567890", "True",
		"2020-01-01", `"2020-01-01"`, "!!str 1", "!x y", `" a\nb"`, `"\na"`, `"a\tb"`, `"\ta\nb"`, `"a \nb "`, "1:30",
		`"<<"`, `"null"`, "=", ".inf", "+1", "-0", "1000000", "0.00001", `"é\u0085"`, `"a\n\n"`, `"# a\n---\nb"`,
		"0x1F", ".")
}

func (r *randomRepository) key() string {
	return r.mostly(r.pick("a", "b", "c"), "1", `"1"`, `""`, "on", "a/b", "a.b", `"<<"`, "kind", "name", "$ref", "true")
}

// value returns a value in flow style.
func (r *randomRepository) value(depth int) string {
	choice := r.IntN(4)
	if depth == 0 || choice > 1 {
		return strings.Replace(r.scalar(), "${V}", `"${V}"`, 1)
	}
	var parts []string
	for range r.IntN(3) {
		parts = append(parts, r.value(depth-1))
	}
	if choice == 0 {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for i, key := range []string{r.key(), "d"}[:len(parts)] {
		parts[i] = key + ": " + parts[i]
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (r *randomRepository) pairs() string {
	value := r.mostly(r.pick("x", "z", `"1"`), "1", "true", `""`, "null", "[a]", "1.10", "2020-01-01")
	key := r.mostly(r.pick("a", "b", "pawl.dev/chart"), "config.kubernetes.io/local-config",
		"config.kubernetes.io/index", "internal.config.kubernetes.io/previousNames", "$patch")
	return r.mostly("{"+key+": "+value+"}", "{}", "null", "x", "[]")
}

func (r *randomRepository) name() string {
	return r.mostly("n"+strconv.Itoa(r.IntN(12)), `"12"`, "12", "default", `"a,b"`, "yes", "2020-01-01")
}

func (r *randomRepository) namespace() string {
	return r.mostly(r.pick("web", "db", "default"), `"12"`, `""`, "null", "yes", `"a,b"`)
}

func (r *randomRepository) header(h objectHeader) string {
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", h.apiVersion, h.kind, h.name)
	if h.namespace != "" {
		text += "  namespace: " + h.namespace + "\n"
	}
	return text + r.sometimes(3, "  labels: "+r.pairs()+"\n") + r.sometimes(3, "  annotations: "+r.pairs()+"\n")
}

// body returns the fields after the metadata, for an object or for a strategic merge patch.
func (r *randomRepository) body(kind string) string {
	reference := r.mostly(r.name(), "{name: n1}", "{a: b}", "[n1]", "[[n1]]", "null")
	switch kind {
	case "Deployment":
		env := r.mostly("[{name: A, valueFrom: {secretKeyRef: {name: "+reference+"}}}]", "x", "[x]", "null",
			"[{name: A, value: x}, {name: A, value: z}]", "[{name: A, $patch: delete}]", "[{value: x}]")
		return fmt.Sprintf("spec: {replicas: %s, template: {spec: {serviceAccountName: %s, containers: "+
			"[{name: %s, image: 'shop:1', args: [%s], env: %s}]}}}\n",
			r.value(0), reference, r.pick("main", "side"), r.value(0), env)
	case "RoleBinding", "ClusterRoleBinding":
		subject := "{kind: ServiceAccount, name: " + reference + r.sometimes(2, ", namespace: "+r.namespace()) + "}"
		return "roleRef: {kind: Role, name: " + reference + "}\nsubjects: " +
			r.mostly("["+subject+"]", subject, "[x]", "[{kind: User}]", "null") + "\n"
	case "StorageClass":
		return "parameters: {" + r.pick("secretRef", "secretName") + ": " + reference + "}\n"
	case "CustomResourceDefinition":
		return "spec: " + r.pick("{a: b}", "x", "{conversion: {webhook: {clientConfig: {service: {namespace: a}}}}}")
	case "APIService", "ValidatingWebhookConfiguration":
		return "webhooks: [{clientConfig: {service: {name: " + reference + "}}}]\n"
	}
	return "spec:\n  version: " + r.scalar() + "\n" +
		r.sometimes(2, "  list: ["+r.value(1)+", "+r.value(1)+"]\n") +
		r.sometimes(2, "  values: {"+r.key()+": "+r.value(2)+"}\n") +
		r.sometimes(4, "  one: &one {a: x}\n  two: "+r.mostly("*one", "{<<: [*one, {a: z}]}")+"\n") +
		r.sometimes(4, "  text: "+r.pick("|", ">", "|-", ">-")+"\n    a\n"+r.pick("", "    b\n", "      b\n    c\n")) +
		r.mostly("", "  $patch: replace\n", "  $patch: delete\n", "  gone: null\n", "$patch: delete\n",
			"  pod: {apiVersion: v1, kind: Pod, spec: {containers: [{name: "+r.name()+"}]}}\n")
}

func (r *randomRepository) object() string {
	objectType := r.pick("example.org/v1 App", "example.org/v1 App", "example.org/v2 Job2", "apps/v1 Deployment")
	if r.IntN(4) == 0 {
		const rbac = "rbac.authorization.k8s.io/v1 "
		objectType = r.pick("v1 Namespace", "v1 ServiceAccount", "v1 ConfigMap", "v1 Service", "v1 Secret",
			rbac+"RoleBinding", rbac+"ClusterRoleBinding", rbac+"Role", "storage.k8s.io/v1 StorageClass",
			"apiextensions.k8s.io/v1 CustomResourceDefinition", "apiregistration.k8s.io/v1 APIService",
			"admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration", "example.org/v1 Namespace",
			"example.org/v1 Deployment", "example.org/v1 AllowList", "networking.k8s.io/v1 NetworkPolicy")
	}
	apiVersion, kind, _ := strings.Cut(objectType, " ")
	h := objectHeader{apiVersion: apiVersion, kind: kind, name: r.name(), namespace: r.sometimes(2, r.namespace())}
	r.headers = append(r.headers, h)
	return r.header(h) + r.body(kind) + "\n"
}

func (r *randomRepository) operation() string {
	path := r.pick("/spec/version", "/spec/new", "/spec/version", "/spec/list/0", "/spec/list/-", "/spec/values/a",
		"/metadata/annotations/a~1b")
	path = r.mostly(path, "/metadata/name", "/metadata/namespace", "/metadata/annotations", "/metadata/labels/a",
		"/kind", "/spec", "/spec/list/-1", "/spec/list/2", "/spec/list/01", "/spec/list/0/a", "/spec/", "spec", `""`)
	verb := r.mostly(r.pick("add", "add", "add", "replace", "remove"), "test", "Add", "copy, from: /spec")
	if verb == "remove" {
		return "- {op: remove, path: " + path + "}\n"
	}
	return "- {op: " + verb + ", path: " + path + ", value: " + r.value(r.IntN(3)) + "}\n"
}

// patch returns an entry of patches, in flow style.
func (r *randomRepository) patch() string {
	h := r.headers[r.IntN(len(r.headers))]
	target := "target: {kind: " + h.kind + r.pick("", ", name: "+h.name, ", name: "+h.name, ", name: 'n[1-5]'",
		", namespace: "+r.namespace(), ", labelSelector: a=x", ", annotationSelector: '!a'", ", group: example.org",
		", version: v1") + "}"
	target = r.mostly(target, "target: {}", "target: {name: '('}", "target: {labelSelector: '='}")
	switch r.IntN(3) {
	case 0:
		return fmt.Sprintf("{%s, patch: %q}", target, r.operation()+r.sometimes(3, r.operation()))
	case 1:
		text := r.header(objectHeader{apiVersion: "any.org/v1", kind: r.pick(h.kind, "Any"), name: "any"})
		return fmt.Sprintf("{%s, patch: %q}", target, text+r.body(h.kind))
	default:
		options := r.mostly("", ", options: {allowNameChange: true}")
		return fmt.Sprintf("{patch: %q%s}", r.header(h)+r.body(h.kind), options)
	}
}

func (r *randomRepository) addFolder(dir, header string, depth int) {
	r.files[dir+"/objects.yaml"] = r.object() + r.sometimes(2, r.mostly("---\n", "--- # a\n", "...\n---\n")+r.object())
	text := header + "resources:\n- objects.yaml\n"
	if depth < 2 && r.IntN(3) == 0 {
		text += "- base\n"
		r.addFolder(dir+"/base", "", depth+1)
	}
	if depth < 2 && r.IntN(4) == 0 {
		text += "components: [part]\n"
		r.addFolder(dir+"/part", componentHeader, depth+1)
	}
	if r.IntN(8) == 0 {
		r.files[dir+"/data.txt"] = r.mostly("a: 1\n", "", "\xff", " a\n\tb")
		text += "configMapGenerator:\n- {name: " + r.name() + ", files: [data.txt], literals: [" +
			r.pick("", "a=1", "data.txt=b") + "], options: {labels: " + r.pairs() + "}}\n" +
			"generatorOptions: {disableNameSuffixHash: " + r.mostly("true", "false") + ", labels: {a: w}}\n"
	}
	text += "patches:\n"
	for range r.IntN(3) {
		text += "- " + r.patch() + "\n"
	}
	r.files[dir+"/kustomization.yaml"] = text +
		r.sometimes(2, "namespace: "+r.namespace()+"\n") +
		r.sometimes(8, "labels: [{pairs: "+r.pairs()+r.sometimes(3, ", includeTemplates: true")+"}]\n") +
		r.sometimes(16, "commonLabels: "+r.pairs()+"\n") +
		r.sometimes(10, "commonAnnotations: "+r.pairs()+"\n") +
		r.mostly("", "namePrefix: a-\n", "images: [{name: shop, newTag: '2'}]\n")
}
