package starter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

// lineWidth is where comments and long lists are wrapped.
const lineWidth = 120

// writer builds the text of a pawl.yaml.
type writer struct {
	strings.Builder
	// windows has the distinct windows of the rules, in the order of their names.
	windows []renovate.Value
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(&w.Builder, format+"\n", args...) }

// comment writes a paragraph that may contain a repository's text. That text cannot end the comment.
func (w *writer) comment(indent, paragraph string) {
	line := indent + "#"
	for i, word := range strings.Fields(text.Line(paragraph)) {
		if i > 0 && len(line)+1+len(word) > lineWidth {
			w.line("%s", line)
			line = indent + "#"
		}
		line += " " + word
	}
	w.line("%s", line)
}

func (d *draft) write() string {
	w := &writer{}
	w.comment("", "Pawl's policy for this fleet, as pawl init proposed it. After an edit, check it with pawl lint.")
	w.line("version: 1")
	if !d.avoidsLabels {
		d.writeClusters(w)
	}
	d.writeWaves(w)
	d.writeWindows(w)
	w.line("")
	w.comment("", "A later rule overrides an earlier rule, key by key. A release's annotations override both.")
	w.line("rules:")
	d.writePolicy(w)
	d.writeTakeOver(w)
	for _, r := range d.carried {
		w.writeRule(r)
	}
	if len(d.notes) > 0 {
		w.line("")
		w.comment("", "What could not be carried over exactly:")
	}
	for _, note := range d.notes {
		w.comment("", "- "+problem.Where(note.GetLocation())+": "+note.GetMessage())
	}
	return w.String()
}

func (d *draft) writeClusters(w *writer) {
	w.line("")
	w.comment("", "The clusters that Pawl found. Each label is a guess from the name, and decides the cluster's wave.")
	w.line("clusters:")
	for _, wave := range d.waves {
		for _, cluster := range wave.GetClusters() {
			w.line("  - {name: %s, labels: {env: %s}}", scalar(string(literal(cluster))), wave.GetName())
		}
	}
}

func (d *draft) writeWaves(w *writer) {
	w.line("")
	w.comment("", "A wave takes a version only after each earlier wave has had it for that wave's soak.")
	w.line("waves:")
	for _, wave := range d.waves {
		name := wave.GetName()
		switch {
		case name == lastWave:
		case d.avoidsLabels:
			match := formatMatch(policy.Match{Cluster: lists.Map(wave.GetClusters(), literal)})
			w.line("  - name: %s\n    match: %s\n    soak: 24h", name, wrapMatch(match))
		default:
			w.line("  - {name: %s, match: {labels: {env: %s}}, soak: 24h}", name, name)
		}
	}
	w.line("  - {name: %s}   # every other cluster, including those that are added later", lastWave)
}

func (d *draft) writeWindows(w *writer) {
	for _, r := range d.carried {
		if window := r.settings[policy.KeyWindow]; window.Text != "" && !slices.ContainsFunc(w.windows, window.Equal) {
			w.windows = append(w.windows, window)
		}
	}
	if len(w.windows) == 0 {
		return
	}
	w.line("")
	w.line("windows:")
	for _, window := range w.windows {
		zone := ""
		if window.Zone != "" {
			zone = ", timezone: " + scalar(window.Zone)
		}
		w.comment("  ", "From "+problem.Where(window.At))
		w.line("  %s: {cron: %s%s}", w.windowName(window), scalar(window.Text), zone)
	}
}

func (w *writer) windowName(window renovate.Value) string {
	return fmt.Sprintf("renovate-%d", slices.IndexFunc(w.windows, window.Equal)+1)
}

func (d *draft) writePolicy(w *writer) {
	switch {
	case d.renovate == nil:
		w.comment("  ", "Charts take only patch updates. To allow more, write minor, major or a range such as ~1.4.")
		w.line("  - {chart: patch}")
	case d.renovate.IsIncomplete:
		w.comment("  ", "As with Renovate, each update is a pull request. Charts take only patch updates, because "+
			"Renovate may have restrictions that Pawl could not read. To allow more, write minor or major.")
		w.line("  - {chart: patch, delivery: pull-request}")
	default:
		w.comment("  ", "As with Renovate, each update of a chart is a pull request. "+
			"A person merges it unless a rule below says autoMerge.")
		w.line("  - {chart: major, delivery: pull-request}")
	}
	w.comment("  ", "This rule would give a policy to every image too:")
	w.line("  # - {images: patch}")
}

func (d *draft) writeTakeOver(w *writer) {
	if d.takenOver == 0 {
		return
	}
	w.line("")
	w.comment("  ", "Pawl updates the lines that are marked $imagepolicy, as far as their ImagePolicies and the rules "+
		"allow. Keep the ImagePolicies, but suspend Flux's ImageUpdateAutomations, because those ignore the waves.")
	w.line("  - {takeOver: true}")
	for _, r := range mergeRules(lists.Map(d.notTakenOver, func(u *use) *rule { return &rule{match: u.byPlace()} })) {
		w.line("  - match: %s\n    takeOver: false", wrapMatch(formatMatch(r.match)))
	}
}

func (w *writer) writeRule(r *rule) {
	var origins, fields []string
	if match := formatMatch(r.match); match != "{}" {
		fields = append(fields, "match: "+wrapMatch(match))
	}
	for _, key := range carriedKeys {
		value, isSet := r.settings[key]
		if isSet {
			fields = append(fields, string(key)+": "+w.formatValue(key, value))
		}
		if value.At != nil {
			origins = append(origins, problem.Where(value.At))
		}
	}
	w.line("")
	if len(origins) > 0 {
		w.comment("  ", "From "+strings.Join(lists.Set(origins), ", "))
	} else {
		w.comment("  ", "Renovate exempts these from what an earlier rule sets.")
	}
	w.line("  - %s", strings.Join(fields, "\n    "))
}

// defaults has the values that undo an earlier rule's setting. For the other settings that value is "".
var defaults = map[policy.Key]string{
	policy.KeyMinAge:        "0s",
	policy.KeyWindow:        "always",
	policy.KeyAutoMerge:     "false",
	policy.KeyBundlePatches: strconv.Quote(policy.BundleOff),
}

func (w *writer) formatValue(key policy.Key, value renovate.Value) string {
	switch {
	case value.Text == "" && defaults[key] != "":
		return defaults[key]
	case key == policy.KeyWindow:
		return w.windowName(value)
	case key == policy.KeyAutoMerge || key == policy.KeyMinAge:
		return value.Text
	}
	return scalar(value.Text)
}

func formatMatch(match policy.Match) string {
	var fields []string
	add := func(key string, items []string) {
		if len(items) == 1 {
			fields = append(fields, key+": "+items[0])
		} else if len(items) > 1 {
			fields = append(fields, key+": ["+strings.Join(items, ", ")+"]")
		}
	}
	format := func(glob policy.Glob) string { return scalar(string(glob)) }
	add("cluster", lists.Map(match.Cluster, format))
	add("release", lists.Map(match.Release, format))
	add("chart", lists.Map(match.Chart, format))
	add("image", lists.Map(match.Image, format))
	add("update", lists.Map(match.Update, policy.Size.String))
	return "{" + strings.Join(fields, ", ") + "}"
}

// wrapMatch breaks a long match after commas. No name in a match has a comma, as literal replaces those.
func wrapMatch(match string) string {
	const indent = "            "
	lines := []string{""}
	names, _, _ := strings.Cut(match, "update: ")
	for _, part := range append(strings.SplitAfter(names, ", "), match[len(names):]) {
		last := len(lines) - 1
		if part != "" && lines[last] != "" && len(indent)+len(lines[last])+len(part) > lineWidth {
			lines[last] = strings.TrimSpace(lines[last])
			lines = append(lines, "")
		}
		lines[len(lines)-1] += part
	}
	return strings.Join(lines, "\n"+indent)
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	keyword   = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// scalar writes a string so that YAML reads it as that string. Go's escapes are valid in YAML too.
func scalar(value string) string {
	if plainText.MatchString(value) && !keyword.MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}
