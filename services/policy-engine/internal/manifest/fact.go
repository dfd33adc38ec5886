package manifest

import (
	"encoding/base64"
	"iter"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Slot is a field of an object. Items of a list go by their name, or else are not told apart.
type Slot struct {
	Object ID
	Path   string
}

// Fact is one line of what a slot holds, in lower case: a chart that respells a flag still sets it.
type Fact struct {
	Slot
	Line string
}

// Facts counts them.
type Facts map[Fact]int

// Facts yields all that a render says, but for noise and for the slots to ignore.
func (s Set) Facts(ignored map[Slot]bool) iter.Seq[Fact] {
	return func(yield func(Fact) bool) {
		for _, o := range s {
			if o.facts == nil {
				o.collect(o.Value, "")
			}
			for _, fact := range o.facts {
				if !ignored[fact.Slot] && !yield(fact) {
					return
				}
			}
		}
	}
}

// Without returns the objects that are not in the other render too, to the letter.
func (s Set) Without(other Set) (rest Set) {
	counts := make(map[*Object]int, len(other))
	for _, o := range other {
		counts[o]++
	}
	for _, o := range s {
		if counts[o]--; counts[o] < 0 {
			rest = append(rest, o)
		}
	}
	return rest
}

// Compare returns the facts that s has more often than other, and those that it has less often.
func (s Set) Compare(other Set, ignored map[Slot]bool) (gone, come Facts) {
	gone, come = Facts{}, Facts{}
	for fact := range s.Without(other).Facts(ignored) {
		gone[fact]++
	}
	for fact := range other.Without(s).Facts(ignored) {
		if gone[fact] == 0 {
			come[fact]++
		} else if gone[fact]--; gone[fact] == 0 {
			delete(gone, fact)
		}
	}
	return gone, come
}

var (
	checksumKey = regexp.MustCompile(`(?i)checksum|hash|sha256|rollme`)
	checksum    = regexp.MustCompile(`^[0-9a-f]{32,128}$`)
)

// isNoise is true of a label or annotation that changes with every version, or with anything else.
func isNoise(parent, key string, value Value) bool {
	if parent != "labels" && parent != "annotations" {
		return false
	}
	return key == "helm.sh/chart" || key == "chart" || key == "app.kubernetes.io/version" ||
		strings.HasPrefix(key, "checksum") || checksumKey.MatchString(key) && checksum.MatchString(value.Text())
}

func (o *Object) collect(v Value, path string) {
	fields, items := v.Map(), v.Items()
	for key, raw := range fields {
		field := Value{raw}
		if path == "" && key == "stringData" {
			key = "data"
		} else if path == ".data" && o.ID.Kind == "Secret" && o.Get("stringData", key).Raw == nil {
			if decoded, err := base64.StdEncoding.DecodeString(field.Text()); err == nil {
				field.Raw = string(decoded)
			}
		}
		if !isNoise(path[strings.LastIndex(path, ".")+1:], key, field) {
			o.collect(field, path+"."+key)
		}
	}
	for _, item := range items {
		o.collect(item, path+"["+item.Text("name")+"]")
	}
	if len(fields)+len(items) > 0 || v.Pruned().Raw == nil {
		return
	}
	text := v.Text()
	if strings.Contains(path, ".resources.") {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			text = quantity.String()
		}
	}
	for line := range strings.SplitSeq(strings.ToLower(strings.TrimSpace(text)), "\n") {
		o.facts = append(o.facts, Fact{Slot{o.ID, path}, strings.TrimSpace(line)})
	}
}
