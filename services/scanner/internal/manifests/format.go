package manifests

import (
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/unidiff"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const (
	hidden        = "(hidden)"
	hiddenChanged = "(hidden, changed)"
	// maxLabelLength bounds a name or a note, whose text may come from anybody's branch.
	maxLabelLength = 500
)

var (
	// standIn matches what package secret puts in place of a Secret's string.
	standIn = regexp.MustCompile(`pawl-secret-[0-9a-f]{16}`)
	// encryptedValue matches a value that SOPS has encrypted.
	encryptedValue = regexp.MustCompile(`ENC\[AES256_GCM,[^\]]*\]?`)
	// A text that matches both of these has a Secret inside it, as a patch or a template may.
	secretKind = regexp.MustCompile(`kind["']?\s*:\s*["']?Secret\b`)
	secretData = regexp.MustCompile(`\b(data|stringData)["']?\s*:`)
)

// nameOf returns an object's kind and name, as "Service web/shop".
func nameOf(o *gitops.Object) string {
	return display(o.Text("kind") + " " + path.Join(o.ID.Namespace, o.ID.Name))
}

// display makes a name or a note fit to show.
func display(label string) string {
	label = standIn.ReplaceAllString(label, hidden)
	label = encryptedValue.ReplaceAllString(label, hidden)
	return text.Cut(strings.ToValidUTF8(gitops.ShowUnknownVariables(label), "?"), maxLabelLength)
}

// diff returns the hunks between the definitions of an object at two commits.
func diff(before, after []*yamltree.Node) string {
	earlier := &formatter{hiddenContents: map[string]bool{}}
	later := &formatter{hiddenContents: map[string]bool{}}
	if len(before) > 0 {
		later.earlier = earlier
	}
	formattedBefore := earlier.format(before)
	return strings.ToValidUTF8(unidiff.Hunks(formattedBefore, later.format(after)), "?")
}

// formatter writes one side of a diff.
type formatter struct {
	hiddenContents map[string]bool
	// earlier has formatted the other side. It is nil for the earlier side, and for a new object.
	earlier *formatter
}

func (f *formatter) format(definitions []*yamltree.Node) string {
	var documents []string
	for _, definition := range definitions {
		formatted, err := yaml.JSONToYAML(f.withoutSecrets(definition).JSON())
		if err != nil {
			formatted = []byte(f.hide(string(definition.JSON())) + "\n")
		}
		documents = append(documents, gitops.ShowUnknownVariables(string(formatted)))
	}
	return strings.Join(documents, "---\n")
}

// hide returns the text that takes the place of some content. The text says only whether the content is new.
func (f *formatter) hide(content string) string {
	f.hiddenContents[content] = true
	if f.earlier != nil && !f.earlier.hiddenContents[content] {
		return hiddenChanged
	}
	return hidden
}

func (f *formatter) withoutSecrets(n *yamltree.Node) *yamltree.Node {
	if n.IsLeaf() {
		return f.leafWithoutSecrets(n)
	}
	shown := &yamltree.Node{Kind: n.Kind, Fields: map[string]*yamltree.Node{}}
	for key, field := range n.Fields {
		if isSecretField(n, key) {
			shown.Fields[key] = yamltree.NewString(f.hide(string(field.JSON())))
		} else {
			shown.Fields[key] = f.withoutSecrets(field)
		}
	}
	for _, item := range n.Items {
		shown.Items = append(shown.Items, f.withoutSecrets(item))
	}
	return shown
}

// isSecretField reports whether a field of a map is hidden as a whole. That hides the keys of a Secret too.
func isSecretField(parent *yamltree.Node, key string) bool {
	switch key {
	case "data", "stringData":
		return parent.Text("kind") == string(gitops.Secret) || isEncrypted(parent)
	case "spec":
		return parent.Text("kind") == "SealedSecret"
	case "sops":
		return isEncrypted(parent)
	case "kubectl.kubernetes.io/last-applied-configuration":
		// kubectl copies the whole object into this annotation, and the copy need not name its kind.
		return secretData.MatchString(parent.Text(key))
	case "patch":
		return parent.Text("target", "kind") == string(gitops.Secret)
	}
	return false
}

func isEncrypted(object *yamltree.Node) bool { return object.Get("sops", "mac") != nil }

func (f *formatter) leafWithoutSecrets(leaf *yamltree.Node) *yamltree.Node {
	value := leaf.Value
	switch {
	case gitops.IsEncrypted(value), secretKind.MatchString(value) && secretData.MatchString(value):
		return yamltree.NewString(f.hide(value))
	case standIn.MatchString(value):
		return yamltree.NewString(standIn.ReplaceAllStringFunc(value, f.hide))
	case origin.FromSecret.IsSetOn(leaf):
		return yamltree.NewString(f.hide(value))
	}
	return leaf
}
