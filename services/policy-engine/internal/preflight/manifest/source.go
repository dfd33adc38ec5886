package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// Helm and kustomize read YAML with different libraries. Objects are parsed as Helm reads them, and this file finds
// the places where kustomize reads the same text otherwise. That costs far less than a kustomize build, and is done
// once for each text.

// booleanWords are booleans to Helm, which reads YAML 1.1, and strings to kustomize, which reads YAML 1.2.
var booleanWords = strings.Fields("y Y yes Yes YES n N no No NO on On ON off Off OFF")

// source is the text of a document, or of one section of a document.
type source struct {
	text string

	// The fields below are set by inspect.
	isInspected bool
	// badKeys are the keys that kustomize refuses. Their Object is nil.
	badKeys []Fault
	// hasAmbiguousScalar is true if the text has a word or a date that kustomize reads otherwise than Helm.
	hasAmbiguousScalar bool
	// reread is the content as kustomize reads it. It is set only if there is an ambiguous scalar and no bad key.
	reread Value
}

func (s *source) inspect() {
	if s.isInspected {
		return
	}
	s.isInspected = true
	root, err := kyaml.Parse(s.text)
	if err != nil {
		return // Helm has parsed the text, so nothing is known to be wrong with it.
	}
	s.inspectNode(root.YNode(), nil)
	if !s.hasAmbiguousScalar {
		return
	}
	if encoded, err := root.MarshalJSON(); err == nil {
		_ = json.Unmarshal(encoded, &s.reread.Raw) // It has just been encoded.
	}
}

// inspectNode walks the node that is at a field. It does not follow aliases, as it meets their anchors anyway.
func (s *source) inspectNode(node *kyaml.Node, field []string) {
	switch node.Kind {
	case kyaml.MappingNode:
		s.inspectMapping(node, field)
	case kyaml.SequenceNode:
		for i, item := range node.Content {
			s.inspectNode(item, append(field, strconv.Itoa(i)))
		}
	case kyaml.ScalarNode:
		isPlain := node.Style == 0
		if isPlain && (node.ShortTag() == "!!timestamp" || slices.Contains(booleanWords, node.Value)) {
			s.hasAmbiguousScalar = true
		}
	default:
	}
}

func (s *source) inspectMapping(mapping *kyaml.Node, field []string) {
	isSeen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		keyField := append(slices.Clip(field), key.Value)
		isString := key.ShortTag() == kyaml.NodeTagString || key.ShortTag() == kyaml.MergeTag
		switch {
		case isSeen[key.Value]:
			s.badKeys = append(s.badKeys, Fault{Kind: RepeatedKey, Field: keyField})
		case !isString && len(field) > 0: // kustomize converts the keys at the top of a document to strings.
			s.badKeys = append(s.badKeys, Fault{Kind: NonStringKey, Field: keyField})
		}
		isSeen[key.Value] = true
		s.inspectNode(key, field)
		s.inspectNode(pair[1], keyField)
	}
}

// badKeys returns a fault for each key of the object that kustomize refuses.
func (o *Object) badKeys() []Fault {
	var faults []Fault
	for _, part := range o.sections {
		if part.source == nil {
			continue
		}
		part.source.inspect()
		depth := len(part.within)
		for _, bad := range part.source.badKeys {
			if len(bad.Field) > depth && slices.Equal(bad.Field[:depth], part.within) {
				faults = append(faults, Fault{Kind: bad.Kind, Object: o, Field: bad.Field[depth:]})
			}
		}
	}
	return faults
}

// asKustomizeReads returns the object with the content that it has once it has been through kustomize. For nearly
// all objects that is the object itself.
func (o *Object) asKustomizeReads() *Object {
	if o.reread != nil {
		return o.reread
	}
	content := Map{}
	differs := false
	for _, part := range o.sections {
		partContent := part.content
		if part.source != nil {
			part.source.inspect()
			if reread := part.source.reread.Get(part.within...); reread.Map() != nil {
				partContent = reread
				differs = true
			}
		}
		maps.Copy(content, partContent.Map())
	}
	o.reread = o
	if differs {
		o.reread = o.withContent(content)
	}
	return o.reread
}

// withContent returns an object that has the same ID and hook, and other content.
func (o *Object) withContent(content Map) *Object {
	return &Object{Value: Value{content}, ID: o.ID, Hook: o.Hook, sections: []*section{{content: Value{content}}}}
}

// writtenText returns the object's YAML as its template wrote it. An item of a List is returned as JSON.
func (o *Object) writtenText() string {
	var written strings.Builder
	for _, part := range o.sections {
		if part.source == nil || len(part.within) > 0 {
			return o.Text()
		}
		written.WriteString(part.source.text)
	}
	return written.String()
}

// WrittenTexts returns the YAML that the objects were parsed from, in pieces.
func (s Set) WrittenTexts() []string {
	var texts []string
	var previous *source
	for _, part := range s.sections() {
		// The items of a List follow one another, and share their source.
		if current := part.section.source; current != nil && current != previous {
			texts = append(texts, current.text)
			previous = current
		}
	}
	return texts
}
