package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// pins groups releases by the scalar that gives them their version.
type pins struct {
	patches    map[objectKey][]*object
	unreadable map[string][]byte
	order      []*yaml.Node
	trails     map[*yaml.Node][]*trail
}

func newPins(patches map[objectKey][]*object, unreadable map[string][]byte) *pins {
	return &pins{patches: patches, unreadable: unreadable, trails: map[*yaml.Node][]*trail{}}
}

func (p *pins) add(t *trail) {
	node := cmp.Or(t.version, t.anchor)
	if p.trails[node] == nil {
		p.order = append(p.order, node)
	}
	p.trails[node] = append(p.trails[node], t)
}

func (p *pins) finish() []*pawlv1.Pin {
	var all []*pawlv1.Pin
	taken := map[string]bool{}
	for _, node := range p.order {
		trails := p.trails[node]
		pin := locate(trails)
		pin.Id = ident.Of(lists.Set(lists.Map(trails, func(t *trail) string {
			return path.Join(t.release.GetCluster(), t.release.GetNamespace(), t.release.GetName())
		}))...)
		// Folders that are not known to be clusters can each hold a release of one name.
		for taken[pin.GetId()] {
			pin.Id = ident.Of(pin.GetId(), pin.GetLocation().GetFile())
		}
		taken[pin.GetId()] = true
		for _, t := range trails {
			t.release.PinId, t.release.Version = pin.GetId(), yamldoc.Text(t.version)
			if t.version != nil {
				t.release.Pin = pin.GetLocation()
			}
			p.addGrounds(pin, t)
		}
		pin.DependsOn, pin.ObjectNames = lists.Set(pin.GetDependsOn()), lists.Set(pin.GetObjectNames())
		all = append(all, pin)
	}
	slices.SortStableFunc(all, func(a, b *pawlv1.Pin) int { return problem.CompareLocations(a.GetLocation(), b.GetLocation()) })
	return all
}

func locate(trails []*trail) *pawlv1.Pin {
	t := trails[0]
	o := t.holder
	pin := &pawlv1.Pin{Kind: pawlv1.PinKind_PIN_KIND_CHART, Field: t.field, Location: o.at(cmp.Or(t.version, t.anchor)), External: t.external}
	if t.version == nil {
		return pin
	}
	span, line, err := o.file.Span(t.version)
	if err != nil {
		pin.Version, pin.Unsafe = &pawlv1.Span{Value: strings.TrimSpace(t.version.Value)}, "the version cannot be edited: "+err.Error()
		return pin
	}
	pin.Version, pin.Location = span, problem.At(o.path, line)
	if strings.Contains(span.GetValue(), "${") {
		pin.External = "the version comes from a variable, " + span.GetValue()
	} else if strings.Contains(o.file.RestOfLine(span), `"$imagepolicy"`) {
		pin.External = "Flux's image automation updates this line ($imagepolicy)"
	}
	if t.digest != nil {
		if pin.Digest, _, err = o.file.Span(t.digest); err != nil {
			pin.Unsafe = "the digest cannot be edited: " + err.Error()
		}
	}
	if slices.ContainsFunc(trails, func(other *trail) bool { return other.field != t.field || other.digest != t.digest }) {
		pin.Unsafe = "an alias shares the version between fields that cannot move together"
	}
	for _, place := range yamldoc.Places(o.document, t.version) {
		if !isVersionField(place.Path) {
			pin.AlsoSets = append(pin.AlsoSets, place.Path)
		}
	}
	return pin
}

func isVersionField(yamlPath string) bool {
	if strings.HasPrefix(yamlPath, "items[") {
		_, yamlPath, _ = strings.Cut(yamlPath, ".")
	}
	return yamlPath == "spec.chart.spec.version" || yamlPath == "spec.ref.tag" || yamlPath == "spec.version"
}

// addGrounds records what a pin was worked out from, and what may have been missed.
func (p *pins) addGrounds(pin *pawlv1.Pin, t *trail) {
	for _, o := range t.objects {
		pin.DependsOn, pin.ObjectNames = append(pin.DependsOn, o.path), append(pin.ObjectNames, o.name)
		for _, folder := range ancestors(o.path) {
			pin.DependsOn = append(pin.DependsOn, path.Join(folder, "kustomization.yaml"), path.Join(folder, "kustomization.yml"))
		}
		for _, patch := range p.patches[objectKey{o.kind, o.name}] {
			if patch.mayBe(o.namespace) && patch.bearsOnUpdates() {
				pin.Unsafe = fmt.Sprintf("%s patches %s, and patches are not applied", problem.Where(patch.at(nil)), o)
			}
		}
	}
	if t.holder.kind == helmRelease {
		return
	}
	for _, file := range slices.Sorted(maps.Keys(p.unreadable)) {
		if content := p.unreadable[file]; bytes.Contains(content, []byte("chartRef")) && slices.Contains(words(content), t.holder.name) {
			pin.Unsafe = fmt.Sprintf("%s cannot be read, and may hold another release that uses %s", file, t.holder)
		}
	}
}

func words(content []byte) []string {
	return strings.FieldsFunc(string(content), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"',{}", r) })
}
