package manifest

import (
	"encoding/base64"
	"iter"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Field is one field of one object.
type Field struct {
	Object ID
	// Path is written as .spec.containers[app].image. An item of a list goes by its name, so the items that have no
	// name share one path.
	Path string
}

// Fact is one line of a field's content. The line is in lower case, so that a flag whose case changes still matches.
type Fact struct {
	Field
	Line string
}

// Facts counts how often each fact occurs.
type Facts map[Fact]int

// line is a fact without its object, as objects share sections.
type line struct{ path, text string }

// objectSection is a section as a part of one object.
type objectSection struct {
	object  ID
	section *section
}

func (s Set) sections() []objectSection {
	var all []objectSection
	for _, object := range s {
		for _, part := range object.sections {
			all = append(all, objectSection{object: object.ID, section: part})
		}
	}
	return all
}

// Facts yields the facts of a render, except those of the ignored fields and of volatile labels and annotations.
func (s Set) Facts(ignored map[Field]bool) iter.Seq[Fact] {
	return s.UnsharedFacts(nil, ignored)
}

// UnsharedFacts is like Facts, but skips the sections that another render has too, with exactly the same text.
func (s Set) UnsharedFacts(other Set, ignored map[Field]bool) iter.Seq[Fact] {
	return func(yield func(Fact) bool) {
		shared := map[objectSection]int{}
		for _, part := range other.sections() {
			shared[part]++
		}
		for _, part := range s.sections() {
			if shared[part] > 0 {
				shared[part]--
				continue
			}
			for _, l := range part.section.allLines() {
				field := Field{Object: part.object, Path: l.path}
				if ignored[field] {
					continue
				}
				if !yield(Fact{Field: field, Line: l.text}) {
					return
				}
			}
		}
	}
}

// Compare returns the facts that s has more often than other, and the facts that other has more often than s.
func (s Set) Compare(other Set, ignored map[Field]bool) (removed, added Facts) {
	removed = Facts{}
	added = Facts{}
	for fact := range s.UnsharedFacts(other, ignored) {
		removed[fact]++
	}
	for fact := range other.UnsharedFacts(s, ignored) {
		switch removed[fact] {
		case 0:
			added[fact]++
		case 1:
			delete(removed, fact)
		default:
			removed[fact]--
		}
	}
	return removed, added
}

var (
	checksumKeyPattern = regexp.MustCompile(`(?i)checksum|hash|sha256|rollme`)
	checksumPattern    = regexp.MustCompile(`^[0-9a-f]{32,128}$`)
)

// IsVolatileMetadata is true for a label or an annotation that changes with every version, or with any other change.
func IsVolatileMetadata(parentKey, key string, value Value) bool {
	if parentKey != "labels" && parentKey != "annotations" {
		return false
	}
	holdsVersion := key == "helm.sh/chart" || key == "chart" || key == "app.kubernetes.io/version"
	if holdsVersion || strings.HasPrefix(key, "checksum") {
		return true
	}
	// The value comes first, as it rules out most keys at a fraction of the cost.
	return checksumPattern.MatchString(value.Text()) && checksumKeyPattern.MatchString(key)
}

func (s *section) allLines() []line {
	if s.lines == nil {
		s.collectLines(s.content, "")
	}
	return s.lines
}

// collectLines appends the lines of each scalar in a value. fieldPath is where the value is in the object.
func (s *section) collectLines(v Value, fieldPath string) {
	switch raw := v.Raw.(type) {
	case nil:
	case Map:
		parentKey := fieldPath[strings.LastIndex(fieldPath, ".")+1:]
		for key, content := range raw {
			field := Value{content}
			// A Secret has the same facts whether it uses data or stringData.
			if fieldPath == "" && key == "stringData" {
				key = "data"
			} else if fieldPath == ".data" && s.isEncodedSecretKey(key) {
				field = decodeBase64(field)
			}
			if !IsVolatileMetadata(parentKey, key, field) {
				s.collectLines(field, fieldPath+"."+key)
			}
		}
	case List:
		for _, content := range raw {
			item := Value{content}
			s.collectLines(item, fieldPath+"["+item.Text("name")+"]")
		}
	default:
		s.addScalar(v.Text(), fieldPath)
	}
}

func (s *section) addScalar(scalar, fieldPath string) {
	if strings.Contains(fieldPath, ".resources.") {
		if quantity, err := resource.ParseQuantity(scalar); err == nil {
			scalar = quantity.String()
		}
	}
	for scalarLine := range strings.SplitSeq(strings.ToLower(strings.TrimSpace(scalar)), "\n") {
		s.lines = append(s.lines, line{path: fieldPath, text: strings.TrimSpace(scalarLine)})
	}
}

// isEncodedSecretKey reports whether the section is a Secret that has a key only in data, and not in stringData.
func (s *section) isEncodedSecretKey(key string) bool {
	return s.content.Text("kind") == "Secret" && s.content.Get("stringData", key).Raw == nil
}

// decodeBase64 returns a value that is not valid base64 as it is.
func decodeBase64(v Value) Value {
	decoded, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil {
		return v
	}
	return Value{string(decoded)}
}
