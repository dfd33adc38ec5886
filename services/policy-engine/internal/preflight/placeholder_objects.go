package preflight

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	// maxComputedKeys bounds the keys that are made from a chart's printf formats.
	maxComputedKeys = 5000
	// placeholderIP is reserved for documentation.
	placeholderIP = "192.0.2.1"
)

// These patterns capture the parts of a template's actions that may name a key of an object.
var (
	fieldOrWordPattern      = regexp.MustCompile(`(?:\.|")([\w-]+)`)
	quotedKeyPattern        = regexp.MustCompile(`"([\w.-]+)"`)
	quotedAnnotationPattern = regexp.MustCompile(`"([\w./-]+)"`)
	quotedFormatPattern     = regexp.MustCompile(`"([\w.-]*(?:%[sv][\w.-]*){1,2})"`)
	quotedSuffixPattern     = regexp.MustCompile(`"([._-][\w.-]+)"`)
)

// dataKeyPattern matches a valid key of a Secret or a ConfigMap.
var dataKeyPattern = regexp.MustCompile(`^[\w.-]{1,253}$`)

// assumedObject is a placeholder for an object that a template looks up and that the release does not create.
type assumedObject struct {
	objectName
	data helm.Values
	// annotations serve as the object's labels too. They may be nil.
	annotations helm.Values
}

// asStored returns the object as lookup would, with the fields that the API server sets on every object of the kind.
func (o assumedObject) asStored() helm.Values {
	metadata := helm.Values{
		"namespace":         o.namespace,
		"name":              o.name,
		"uid":               "00000000-0000-4000-8000-000000000000",
		"resourceVersion":   "1",
		"creationTimestamp": "2020-01-01T00:00:00Z",
	}
	if o.annotations != nil {
		metadata["annotations"] = maps.Clone(o.annotations)
		metadata["labels"] = maps.Clone(o.annotations)
	}
	spec := helm.Values{}
	if o.kind == "Service" {
		spec = helm.Values{
			"type":       "ClusterIP",
			"clusterIP":  placeholderIP,
			"clusterIPs": manifest.List{placeholderIP},
			"ports":      manifest.List{helm.Values{"name": "http", "port": int64(80), "protocol": "TCP"}},
		}
	}
	return helm.Values{
		"kind":     o.kind,
		"metadata": metadata,
		"spec":     spec,
		"status":   helm.Values{},
		"data":     maps.Clone(o.data),
	}
}

// placeholderData returns data for a Secret or a ConfigMap, with every key that a chart or its values could name. The
// data of any other kind is empty.
func placeholderData(object objectName, s *side, values manifest.Value) helm.Values {
	data := helm.Values{}
	if object.kind != "Secret" && object.kind != "ConfigMap" {
		return data
	}
	names := []string{s.input.GetName(), s.input.GetNamespace(), object.name}
	names = append(names, possibleDataKeys(s.knownValues)...)
	keys := slices.Concat(
		s.chart.SearchActions(fieldOrWordPattern),
		s.chart.SearchActions(quotedKeyPattern),
		possibleDataKeys(values),
		computedKeys(s.chart, names),
	)
	for _, key := range keys {
		if data[key] != nil || !dataKeyPattern.MatchString(key) {
			continue
		}
		content := placeholderFor(path{key}).Text()
		if object.kind == "Secret" {
			content = base64.StdEncoding.EncodeToString([]byte(content))
		}
		data[key] = content
	}
	return data
}

// possibleDataKeys returns the contents of those values that could be a key of a Secret or a ConfigMap.
func possibleDataKeys(values manifest.Value) []string {
	var keys []string
	for _, at := range leafPaths(values) {
		if content := values.Text(at...); dataKeyPattern.MatchString(content) {
			keys = append(keys, content)
		}
	}
	return keys
}

// computedKeys returns the keys that a chart can make from one or two of the names with printf, or by adding a suffix.
func computedKeys(chart *helm.Chart, names []string) []string {
	var formats []string
	for _, format := range chart.SearchActions(quotedFormatPattern) {
		formats = append(formats, strings.ReplaceAll(format, "%v", "%s"))
	}
	for _, suffix := range chart.SearchActions(quotedSuffixPattern) {
		formats = append(formats, "%s"+suffix)
	}
	formats = lists.Set(formats)

	var keys []string
	for _, name := range names {
		for _, format := range formats {
			key := strings.Replace(format, "%s", name, 1)
			if !strings.Contains(key, "%s") {
				keys = append(keys, key)
				continue
			}
			for _, secondName := range names {
				keys = append(keys, strings.Replace(key, "%s", secondName, 1))
			}
		}
		if len(keys) > maxComputedKeys {
			return keys[:maxComputedKeys]
		}
	}
	return keys
}

// placeholderAnnotations returns a placeholder for every annotation that a chart could name.
func placeholderAnnotations(chart *helm.Chart) helm.Values {
	annotations := helm.Values{}
	for _, key := range lists.Set(chart.SearchActions(quotedAnnotationPattern)) {
		annotations[key] = placeholderFor(path{key}).Text()
	}
	return annotations
}
