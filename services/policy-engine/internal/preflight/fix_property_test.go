package preflight_test

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// generatedKey is one key in one version of a generated chart.
type generatedKey struct {
	// defaults is an entry of values.yaml, and expression is the template that writes the key's field.
	defaults, expression string
}

// generatedSetting is one field of a generated chart, and the key that feeds it in each version.
type generatedSetting struct {
	name     string
	old, new generatedKey
	// written is the user's entry for the old chart, in whole lines.
	written string
}

var settingNames = strings.Fields("cache queue theme region banner mirror locale worker archive search")

// generateSetting picks how a key changes. otherName is the word that the new chart may use instead of name.
func generateSetting(random *rand.Rand, name, otherName string) generatedSetting {
	key := func(defaults, expression string) generatedKey {
		words := strings.NewReplacer("OLD", name, "NEW", otherName)
		return generatedKey{defaults: words.Replace(defaults), expression: words.Replace(expression)}
	}
	content := fmt.Sprintf("%s-%d", name, random.IntN(100))
	quoted := []string{content, `"` + content + `"`, `'` + content + `'`}[random.IntN(3)]
	s := generatedSetting{name: name, old: key("OLD: plain", "{{ .Values.OLD }}"), written: name + ": " + quoted}
	switch random.IntN(9) {
	case 0:
		s.new = key("NEW: plain", "{{ .Values.NEW }}")
	case 1:
		s.new = key("NEW: {OLD: plain}", "{{ .Values.NEW.OLD }}")
	case 2:
		s.new = key("OLD: {name: plain}", "{{ .Values.OLD.name }}")
	case 3:
		s.new = key("OLDs: [plain]", `{{ join "+" .Values.OLDs }}`)
	case 4:
		s.old = key("OLD: false", "{{ if .Values.OLD }}up{{ else }}down{{ end }}")
		s.new = key("OLD: {enabled: false}", "{{ if .Values.OLD.enabled }}up{{ else }}down{{ end }}")
		s.written = name + ": true"
	case 5:
		s.old = key("OLDDisabled: false", "{{ if .Values.OLDDisabled }}down{{ else }}up{{ end }}")
		s.new = key("OLD: {enabled: true}", "{{ if .Values.OLD.enabled }}up{{ else }}down{{ end }}")
		s.written = name + "Disabled: true"
	case 6:
		s.old = key("OLD: {host: plain, port: 1}", "{{ .Values.OLD.host }}@{{ .Values.OLD.port }}")
		s.new = key("NEW: {host: plain, port: 1}", "{{ .Values.NEW.host }}@{{ .Values.NEW.port }}")
		s.written = fmt.Sprintf("%s:\n    host: %s\n    port: %d", name, quoted, 1000+random.IntN(1000))
	case 7:
		s.old = key("OLD: {repository: a.example/x}", "{{ .Values.OLD.repository }}")
		s.new = key("OLD: {registry: a.example, repository: x}",
			"{{ .Values.OLD.registry }}/{{ .Values.OLD.repository }}")
		s.written = name + ":\n  repository: b.example/team/" + content
	default:
		s.new = s.old
	}
	return s
}

// generateChart spreads the fields over a container's flags, its variables and a file.
func generateChart(settings []generatedSetting, keyOf func(generatedSetting) generatedKey) chart {
	var defaults, args, env []string
	lines := []string{"[shop]"}
	for i, s := range settings {
		key := keyOf(s)
		defaults = append(defaults, key.defaults)
		switch i % 3 {
		case 0:
			args = append(args, fmt.Sprintf(`"--%s=%s"`, s.name, key.expression))
		case 1:
			env = append(env, fmt.Sprintf(`{name: %s, value: "%s"}`, strings.ToUpper(s.name), key.expression))
		default:
			lines = append(lines, s.name+" = "+key.expression)
		}
	}
	pod := serverChart("web", fmt.Sprintf("args: [%s], env: [%s]", strings.Join(args, ","), strings.Join(env, ",")))
	return pod.with("templates/file.yaml", fileChart(lines...)["templates/main.yaml"]).
		withDefaults(strings.Join(defaults, "\n"))
}

// renderText renders a chart with a values file, without any of the code under test.
func renderText(t *testing.T, c chart, valuesFile string) []helm.Document {
	t.Helper()
	var values helm.Values
	if err := yaml.Unmarshal([]byte(valuesFile), &values); err != nil {
		t.Fatal(err)
	}
	prepared, err := c.load(t, "1.0.0", helm.Helm4).Prepare(values)
	if err != nil {
		t.Fatal(err)
	}
	documents, err := prepared.Render(helm.Release{Name: "shop", Namespace: "web", KubeVersion: "v1.33.0"})
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func TestProposedEditsRestoreGeneratedCharts(t *testing.T) {
	const seeds = 36
	// Helm warns about each shape that the search tries in vain.
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	blocked := 0
	proved := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 19)) //nolint:gosec // it must be repeatable
		names := random.Perm(len(settingNames))
		var settings []generatedSetting
		// blocks has each setting's lines in the values file, and kept has the blocks that need no edit.
		var blocks, kept []string
		for i := range 2 + random.IntN(3) {
			s := generateSetting(random, settingNames[names[i]], settingNames[names[i+5]])
			settings = append(settings, s)
			blocks = append(blocks, fmt.Sprintf("# About %s.\n%s  # note %d\n", s.name, s.written, i))
			if s.old == s.new {
				kept = append(kept, blocks[i])
			}
			kept = append(kept, fmt.Sprintf("other%d:   [ 1,2 ]   # ${KEPT}\n\n", i))
			blocks[i] += kept[len(kept)-1]
		}
		u := upgrade{
			current:   generateChart(settings, func(s generatedSetting) generatedKey { return s.old }),
			candidate: generateChart(settings, func(s generatedSetting) generatedKey { return s.new }),
			values:    strings.Join(blocks, ""),
		}
		result := preflight.Run(u.fixInput(t, pawlv1.FixWork_FIX_WORK_SEARCH)).GetFixSearch()
		if slices.ContainsFunc(settings, func(s generatedSetting) bool { return s.old != s.new }) {
			blocked++
		}
		if result.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED {
			t.Logf("seed %d: %s: %s\n%s", seed, result.GetStatus(), result.GetReason(), u.candidate["values.yaml"])
			continue
		}
		proved++
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkProposal(t, u, result.GetEdits(), kept) })
	}
	if proved < blocked {
		t.Errorf("only %d of %d upgrades got a proved edit", proved, blocked)
	}
}

// checkProposal writes some edits into the values file, and checks the file and its render.
func checkProposal(t *testing.T, u upgrade, edits []*pawlv1.ValueEdit, kept []string) {
	t.Helper()
	fileEdits, err := valuetext.Edit(valuetext.Request{File: "values.yaml", Content: []byte(u.values), Edits: edits})
	if err != nil {
		t.Fatal(err)
	}
	content, err := yamldoc.Apply([]byte(u.values), fileEdits)
	if err != nil {
		t.Fatal(err)
	}
	edited := string(content)
	if got := renderText(t, u.candidate, edited); !reflect.DeepEqual(got, renderText(t, u.current, u.values)) {
		t.Errorf("the render is not restored by\n%s\nwhich was\n%s", edited, u.values)
	}
	rest := edited
	for _, block := range kept {
		_, after, isKept := strings.Cut(rest, block)
		if !isKept {
			t.Fatalf("%q has changed or moved in\n%s", block, edited)
		}
		rest = after
	}
	for line := range strings.Lines(u.values) {
		if _, comment, _ := strings.Cut(line, "#"); comment != "" && !strings.Contains(edited, "#"+comment) {
			t.Errorf("the comment %q is lost in\n%s", comment, edited)
		}
	}
	u.newValues = edited
	verdict := preflight.Run(u.fixInput(t, pawlv1.FixWork_FIX_WORK_PROOF))
	if proof := verdict.GetFixProof(); len(proof.GetObjections()) > 0 || proof.GetFields() == 0 {
		t.Errorf("the edited file does not prove out: %v", proof)
	}
}
