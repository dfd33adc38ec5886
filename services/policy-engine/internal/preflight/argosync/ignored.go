package argosync

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// everyItem is the step of a field's path that stands for each item of a list, or each entry of a map.
const everyItem = "\x00"

// jqStep matches the first step of a jq path: .name, ."name", ["name"], [0] or [].
var jqStep = regexp.MustCompile(`^(?:\.([A-Za-z_]\w*)|\."([^"\\]*)"|\.?\[(?:"([^"\\]*)"|(\d+))?\])\??`)

// SentContent returns an object as a sync sends it. With RespectIgnoreDifferences, the fields that ignoreDifferences
// names keep their running content. deployed is nil if the object is new.
func (p Policy) SentContent(deployed, object *manifest.Object) manifest.Map {
	if deployed == nil || !slices.Contains(p.GetSyncOptions(), "RespectIgnoreDifferences=true") {
		return object.Map()
	}
	content := object.Value
	for _, rule := range p.GetIgnoreDifferences() {
		if !selects(rule, object) {
			continue
		}
		for _, field := range ignoredFields(rule) {
			content = keepField(deployed.Value, content, field)
		}
	}
	return content.Map()
}

// selects takes an object without a namespace to be in the rule's namespace, as such an object is in the destination.
func selects(rule *pawlv1.IgnoredDifference, object *manifest.Object) bool {
	group, _, hasGroup := strings.Cut(object.Text("apiVersion"), "/")
	if !hasGroup {
		group = ""
	}
	// An invalid pattern matches nothing.
	isGroup, _ := path.Match(rule.GetGroup(), group)
	isKind, _ := path.Match(rule.GetKind(), object.ID.Kind)
	namespace := object.Text("metadata", "namespace")
	isInNamespace := rule.GetNamespace() == "" || namespace == "" || rule.GetNamespace() == namespace
	return isGroup && isKind && isInNamespace && (rule.GetName() == "" || rule.GetName() == object.ID.Name)
}

// ignoredFields returns a rule's paths. It leaves out a jq expression that is more than a path, so that the fields of
// such an expression count as sent.
func ignoredFields(rule *pawlv1.IgnoredDifference) [][]string {
	var fields [][]string
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, pointer := range rule.GetJsonPointers() {
		steps := strings.Split(pointer, "/")[1:]
		for i, step := range steps {
			steps[i] = unescape.Replace(step)
		}
		fields = append(fields, steps)
	}
	for _, expression := range rule.GetJqPathExpressions() {
		fields = append(fields, parseJQPath(expression))
	}
	return slices.DeleteFunc(fields, func(field []string) bool { return len(field) == 0 })
}

func parseJQPath(expression string) []string {
	var steps []string
	for rest := strings.TrimSpace(expression); rest != ""; {
		match := jqStep.FindStringSubmatch(rest)
		if match == nil {
			return nil
		}
		step := strings.Join(match[1:], "")
		if step == "" {
			step = everyItem
		}
		steps = append(steps, step)
		rest = strings.TrimLeft(rest[len(match[0]):], " |")
	}
	return steps
}

// keepField returns a copy of rendered in which one field is as running has it.
func keepField(running, rendered manifest.Value, field []string) manifest.Value {
	if len(field) == 0 {
		return running
	}
	step := field[0]
	if rendered.IsList() {
		items := manifest.List{}
		for i, item := range rendered.Items() {
			if index := strconv.Itoa(i); step == everyItem || step == index {
				item = keepField(running.Get(index), item, field[1:])
			}
			if item.Raw != nil {
				items = append(items, item.Raw)
			}
		}
		return manifest.Value{Raw: items}
	}
	keys := []string{step}
	if step == everyItem {
		keys = slices.Concat(running.Keys(), rendered.Keys())
	}
	entries := manifest.Map{}
	maps.Copy(entries, rendered.Map())
	for _, key := range keys {
		entries[key] = keepField(running.Get(key), rendered.Get(key), field[1:]).Raw
		if entries[key] == nil {
			delete(entries, key)
		}
	}
	if len(entries) == 0 && rendered.Map() == nil {
		return rendered
	}
	return manifest.Value{Raw: entries}
}
