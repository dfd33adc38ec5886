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
	maxNotFound = 16
	// maxComputedKeys bounds the keys that are made from a chart's printf formats.
	maxComputedKeys = 5000
	// placeholderIP is reserved for documentation.
	placeholderIP = "192.0.2.1"
)

// objectName is what a template passes to lookup.
type objectName struct{ kind, namespace, name string }

// assumedObject is a placeholder for someone else's object.
type assumedObject struct {
	objectName
	data helm.Values
	// annotations serve as its labels too. They may be nil.
	annotations helm.Values
}

// lookup answers a template, and notes what it has not found.
func (r *run) lookup(kind, namespace, name string) helm.Values {
	if r.installed != nil {
		if found := r.installed(kind, namespace, name); found != nil {
			return found
		}
	}
	wanted := objectName{kind, namespace, name}
	i := slices.IndexFunc(r.assumed.objects, func(o assumedObject) bool { return o.objectName == wanted })
	if i < 0 {
		r.notFound = slices.DeleteFunc(r.notFound, func(other objectName) bool { return other == wanted })
		r.notFound = append(r.notFound[max(len(r.notFound)-maxNotFound, 0):], wanted)
		return nil
	}
	return r.assumed.objects[i].asStored()
}

// asStored adds the fields that the API server sets on every object of the kind.
func (o assumedObject) asStored() helm.Values {
	metadata := helm.Values{
		"namespace": o.namespace, "name": o.name, "uid": "00000000-0000-4000-8000-000000000000",
		"resourceVersion": "1", "creationTimestamp": "2020-01-01T00:00:00Z",
	}
	if o.annotations != nil {
		metadata["annotations"] = maps.Clone(o.annotations)
		metadata["labels"] = maps.Clone(o.annotations)
	}
	spec := helm.Values{}
	if o.kind == "Service" {
		spec = helm.Values{
			"type": "ClusterIP", "clusterIP": placeholderIP, "clusterIPs": []any{placeholderIP},
			"ports": []any{helm.Values{"name": "http", "port": int64(80), "protocol": "TCP"}},
		}
	}
	return helm.Values{
		"kind": o.kind, "metadata": metadata, "spec": spec, "status": helm.Values{}, "data": maps.Clone(o.data),
	}
}

// isIn reports whether a render has the object. namespace is the release's.
func (n objectName) isIn(set manifest.Set, namespace string) bool {
	return slices.ContainsFunc(set, func(o *manifest.Object) bool {
		isInNamespace := o.ID.Namespace == n.namespace || o.ID.Namespace == "" && n.namespace == namespace
		return o.ID.Kind == n.kind && o.ID.Name == n.name && isInNamespace
	})
}

var (
	wordInAction       = regexp.MustCompile(`(?:\.|")([\w-]+)`)
	textInAction       = regexp.MustCompile(`"([\w.-]+)"`)
	annotationInAction = regexp.MustCompile(`"([\w./-]+)"`)
	formatInAction     = regexp.MustCompile(`"([\w.-]*(?:%[sv][\w.-]*){1,2})"`)
	suffixInAction     = regexp.MustCompile(`"([._-][\w.-]+)"`)
	validDataKey       = regexp.MustCompile(`^[\w.-]{1,253}$`)
)

// dataFor returns the data of a Secret or a ConfigMap with every key that a chart or its values could name.
func dataFor(object objectName, s *side, values manifest.Value) helm.Values {
	data := helm.Values{}
	if object.kind != "Secret" && object.kind != "ConfigMap" {
		return data
	}
	names := slices.Concat([]string{s.GetName(), s.GetNamespace(), object.name}, textsOf(s.given))
	keys := slices.Concat(
		s.chart.Search(wordInAction), s.chart.Search(textInAction), textsOf(values), computedKeys(s.chart, names),
	)
	for _, key := range keys {
		if data[key] != nil || !validDataKey.MatchString(key) {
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

// textsOf returns those of the values that could be a key of a Secret.
func textsOf(values manifest.Value) []string {
	texts := lists.Map(path{}.leaves(values), func(at path) string { return values.Text(at...) })
	return slices.DeleteFunc(texts, func(text string) bool { return !validDataKey.MatchString(text) })
}

// computedKeys returns what a chart can make of some names with printf, or by adding a suffix.
func computedKeys(chart *helm.Chart, names []string) []string {
	formats := lists.Map(chart.Search(formatInAction), func(format string) string {
		return strings.ReplaceAll(format, "%v", "%s")
	})
	for _, suffix := range chart.Search(suffixInAction) {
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
			for _, second := range names {
				keys = append(keys, strings.Replace(key, "%s", second, 1))
			}
		}
		if len(keys) > maxComputedKeys {
			return keys[:maxComputedKeys]
		}
	}
	return keys
}

// annotationsFor returns every annotation that a chart could name.
func annotationsFor(chart *helm.Chart) helm.Values {
	annotations := helm.Values{}
	for _, key := range lists.Set(chart.Search(annotationInAction)) {
		annotations[key] = placeholderFor(path{key}).Text()
	}
	return annotations
}
