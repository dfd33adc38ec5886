package manifest

import (
	"encoding/base64"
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

// Facts returns all that a render says, but for noise and for the slots to ignore.
func (s Set) Facts(ignored map[Slot]bool) Facts {
	facts := Facts{}
	for _, o := range s {
		if o.facts == nil {
			o.collect(o.Value, "")
		}
		for _, fact := range o.facts {
			if !ignored[fact.Slot] {
				facts[fact]++
			}
		}
	}
	return facts
}

// Minus returns the facts that f has more often than other.
func (f Facts) Minus(other Facts) Facts {
	rest := Facts{}
	for fact, count := range f {
		if count > other[fact] {
			rest[fact] = count - other[fact]
		}
	}
	return rest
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
