package split

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const byVariable = pawlv1.SplitMethod_SPLIT_METHOD_VARIABLE

// variable is a postBuild variable, with the value that it has now.
type variable struct{ name, value string }

// variableSource says where a variable gets its value.
type variableSource int

const (
	fromDefault variableSource = iota
	fromSubstitute
	fromConfigMap
)

func sourceOf(u *gitops.Unit, name string) variableSource {
	switch {
	case u.Kustomization.Spec("postBuild", "substitute", name) != nil:
		return fromSubstitute
	case u.Variable(name) != nil:
		return fromConfigMap
	default:
		return fromDefault
	}
}

var variableReference = regexp.MustCompile(`\$\{(\w+)`)

// variablesOf returns the variables of a unit through which a member gets its version and its digest. It returns nil
// unless there is a variable for each.
func (s *state) variablesOf(m *member, u *gitops.Unit) []variable {
	if m.pin.Site() == nil || u.Kustomization == nil {
		return nil
	}
	var found []variable
	for _, span := range []*pawlv1.Span{m.pin.Message.GetVersion(), m.pin.Message.GetDigest()} {
		if span == nil {
			continue
		}
		v, exists := s.variableWith(span, m, u)
		if !exists {
			return nil
		}
		found = append(found, v)
	}
	return slices.Compact(found)
}

// variableWith returns the variable of a unit that takes the text of a span to a member's fields.
func (s *state) variableWith(span *pawlv1.Span, m *member, u *gitops.Unit) (v variable, exists bool) {
	hasSpan := func(site *origin.Site) bool {
		own, err := site.Span()
		offset := span.GetOffset() - own.GetOffset()
		isInFile := site.File().Path == span.GetLocation().GetFile()
		return err == nil && isInFile && offset >= 0 && offset < int64(len(own.GetText()))
	}
	sites := s.sitesOf(m.versionNodes()...)
	for _, site := range sites {
		for _, reference := range variableReference.FindAllStringSubmatch(site.Value, -1) {
			name := reference[1]
			if value := u.Variable(name); value != nil {
				isUsable := !gitops.IsUnknown(value) && slices.ContainsFunc(s.sitesOf(value), hasSpan)
				if isUsable {
					return variable{name: name, value: value.Value}, true
				}
				continue
			}
			isDefault := func(other *origin.Site) bool { return other != site && hasSpan(site) && hasSpan(other) }
			if i := slices.IndexFunc(sites, isDefault); i >= 0 && defaultOf(site.Value, name, sites[i].Value) {
				return variable{name: name, value: sites[i].Value}, true
			}
		}
	}
	return variable{}, false
}

// defaultOf reports whether a template gives a variable a default value.
func defaultOf(template, name, value string) bool {
	return slices.ContainsFunc([]string{":=", ":-", "="}, func(operator string) bool {
		return strings.Contains(template, "${"+name+operator+value+"}")
	})
}

// sitesOf returns where the text of some nodes was written, and the fields that the text has passed through.
func (s *state) sitesOf(nodes ...*yamltree.Node) []*origin.Site {
	var sites []*origin.Site
	for _, node := range nodes {
		for _, piece := range s.snapshot().Pieces(node.Marked) {
			if piece.Site != nil {
				sites = append(sites, piece.Site)
			}
		}
	}
	return sites
}

// variableAttempts returns the attempts that set the member's variables: first for the unit that builds the member,
// and then for each unit above it that passes the value down.
func (s search) variableAttempts() []attempt {
	var attempts []attempt
	for u := s.member.object().Unit; u != nil; u = u.Parent {
		variables := s.variablesOf(s.member, u)
		if len(variables) == 0 {
			continue
		}
		source := sourceOf(u, variables[0].name)
		attempts = append(attempts, s.definitionAttempts(u, variables, source)...)
		// A cluster that has no file of its own for the variables patches a shared one.
		for _, input := range slices.Backward(u.VariableInputs()) {
			if input.ID.Kind == gitops.ConfigMap && source != fromSubstitute {
				attempts = append(attempts, s.patchAttempts(input, variableFields(variables, "data"), byVariable)...)
			}
		}
		inline := variableFields(variables, "spec", "postBuild", "substitute")
		attempts = append(attempts, s.patchAttempts(u.Kustomization, inline, byVariable)...)
	}
	return attempts
}

func variableFields(variables []variable, keys ...string) []field {
	return lists.Map(variables, func(v variable) field {
		return field{path: keyPath(keys...).Below(v.name), value: yamltree.NewString(v.value)}
	})
}

// definitionAttempts returns the attempts that add variables to a unit's own Flux Kustomization or ConfigMap. source is
// where the variables are set now, which is where they stay if they can.
func (s search) definitionAttempts(u *gitops.Unit, variables []variable, source variableSource) []attempt {
	var inline, inConfigMaps []attempt
	if place, exists := fluxPlace(u); exists {
		a := attempt{file: place.At.GetFile(), method: byVariable}
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) {
			return place.Edit(d.Read, setVariables(variables, "postBuild", "substitute")...)
		}
		inline = s.ranked([]attempt{a})
	}
	if source == fromSubstitute {
		return inline // No ConfigMap overrides such a variable.
	}
	for _, input := range slices.Backward(u.VariableInputs()) {
		if input.ID.Kind == gitops.ConfigMap {
			inConfigMaps = append(inConfigMaps, s.configMapAttempts(input, variables)...)
		}
	}
	inConfigMaps = s.ranked(inConfigMaps)
	counts := s.countStyles()
	isInlineUsual := counts.inline > counts.configMap ||
		(counts.inline == counts.configMap && u.Kustomization.Spec("postBuild", "substitute") != nil)
	if source == fromDefault && isInlineUsual {
		return append(inline, inConfigMaps...)
	}
	return append(inConfigMaps, inline...)
}

func setVariables(variables []variable, keys ...string) []*pawlv1.ValueEdit {
	return lists.Map(variables, func(v variable) *pawlv1.ValueEdit {
		at := valueedit.Path(lists.Map(keys, valueedit.Key)).Join(valueedit.Key(v.name))
		return valueedit.Set(at, yamltree.NewString(v.value).JSON())
	})
}

// configMapAttempts returns the attempts that add variables to a ConfigMap's manifest, or to its generator.
func (s search) configMapAttempts(o *gitops.Object, variables []variable) []attempt {
	if o.Unit.Built == nil {
		return nil
	}
	if definition, index := overlay.Definition(o); definition != nil {
		a := attempt{file: o.At().GetFile(), method: byVariable}
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) {
			content, _ := d.Read(a.file)
			return valuetext.Edit(valuetext.Request{
				File:    a.file,
				Content: content,
				Root:    valuetext.Address{Document: index},
				Edits:   setVariables(variables, "data"),
			})
		}
		return []attempt{a}
	}
	var attempts []attempt
	for _, place := range overlay.PlacesAbove(o) {
		for i, generator := range listAt(place.Read(s.draft.Read), "configMapGenerator") {
			if yamldoc.Text(generator, "name") == o.ID.Name {
				attempts = append(attempts, generatorAttempt(place, i, generator, variables))
			}
		}
	}
	return attempts
}

// generatorAttempt adds variables to the last file of variables that a generator reads, or else to its literals.
func generatorAttempt(place overlay.Place, index int, generator *yaml.Node, variables []variable) attempt {
	lines := lists.Map(variables, func(v variable) string { return v.name + "=" + v.value })
	a := attempt{file: place.At.GetFile(), method: byVariable}
	if envs := listAt(generator, "envs"); len(envs) > 0 {
		a.file = place.InRepository(yamldoc.Text(envs[len(envs)-1]))
		a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) { return appendLines(d, a.file, lines), nil }
		return a
	}
	literals := valueedit.Path{valueedit.Key("configMapGenerator"), valueedit.Index(index), valueedit.Key("literals")}
	var edits []*pawlv1.ValueEdit
	for i, line := range lines {
		end := literals.Join(valueedit.Index(len(listAt(generator, "literals")) + i))
		edits = append(edits, valueedit.Set(end, yamltree.NewString(line).JSON()))
	}
	a.edits = func(d *draft.Draft) ([]*pawlv1.Edit, error) { return place.Edit(d.Read, edits...) }
	return a
}

// appendLines adds lines after the last assignment in a file of variables, with the file's own line endings.
func appendLines(d *draft.Draft, name string, lines []string) []*pawlv1.Edit {
	content, _ := d.Read(name)
	lineBreak := "\n"
	if bytes.Contains(content, []byte("\r\n")) {
		lineBreak = "\r\n"
	}
	added := strings.Join(lines, lineBreak)
	if assignments := assignmentLine.FindAllIndex(content, -1); len(assignments) > 0 {
		return []*pawlv1.Edit{insertion(name, assignments[len(assignments)-1][1], lineBreak+added)}
	}
	if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		added = lineBreak + added
	}
	return []*pawlv1.Edit{insertion(name, len(content), added+lineBreak)}
}

var assignmentLine = regexp.MustCompile(`(?m)^[ \t]*\w+=[^\r\n]*`)

func insertion(file string, offset int, text string) *pawlv1.Edit {
	span := &pawlv1.Span{Offset: int64(offset), Location: &pawlv1.Location{File: file}}
	return &pawlv1.Edit{Span: span, Value: text, Verbatim: true}
}

func listAt(mapping *yaml.Node, key string) []*yaml.Node {
	if list := yamldoc.Get(mapping, key); list != nil && list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return nil
}
