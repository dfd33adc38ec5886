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

// part is some fields of an object. Objects share those that were parsed from the same text.
type part struct {
	content Value
	// lines is nil until it is needed.
	lines []line
}

type line struct{ path, text string }

// piece is a part in one object.
type piece struct {
	of ID
	*part
}

func (s Set) pieces() (pieces []piece) {
	for _, o := range s {
		for _, part := range o.parts {
			pieces = append(pieces, piece{o.ID, part})
		}
	}
	return pieces
}

// Facts yields all that a render says, but for noise and for the slots to ignore.
func (s Set) Facts(ignored map[Slot]bool) iter.Seq[Fact] { return s.FactsBeyond(nil, ignored) }

// FactsBeyond passes over the parts that the other render has too, to the letter.
func (s Set) FactsBeyond(other Set, ignored map[Slot]bool) iter.Seq[Fact] {
	return func(yield func(Fact) bool) {
		shared := map[piece]int{}
		for _, p := range other.pieces() {
			shared[p]++
		}
		for _, p := range s.pieces() {
			if shared[p] > 0 {
				shared[p]--
				continue
			}
			if p.lines == nil {
				p.collect(p.content, "")
			}
			for _, l := range p.lines {
				if slot := (Slot{p.of, l.path}); !ignored[slot] && !yield(Fact{slot, l.text}) {
					return
				}
			}
		}
	}
}

// Compare returns the facts that s has more often than other, and those that it has less often.
func (s Set) Compare(other Set, ignored map[Slot]bool) (gone, come Facts) {
	gone = Facts{}
	come = Facts{}
	for fact := range s.FactsBeyond(other, ignored) {
		gone[fact]++
	}
	for fact := range other.FactsBeyond(s, ignored) {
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

func (p *part) collect(v Value, path string) {
	fields := v.Map()
	items := v.Items()
	for key, raw := range fields {
		field := Value{raw}
		if path == "" && key == "stringData" {
			key = "data"
		} else if path == ".data" && p.content.Text("kind") == "Secret" && p.content.Get("stringData", key).Raw == nil {
			if decoded, err := base64.StdEncoding.DecodeString(field.Text()); err == nil {
				field.Raw = string(decoded)
			}
		}
		if !isNoise(path[strings.LastIndex(path, ".")+1:], key, field) {
			p.collect(field, path+"."+key)
		}
	}
	for _, item := range items {
		p.collect(item, path+"["+item.Text("name")+"]")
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
	for each := range strings.SplitSeq(strings.ToLower(strings.TrimSpace(text)), "\n") {
		p.lines = append(p.lines, line{path, strings.TrimSpace(each)})
	}
}
