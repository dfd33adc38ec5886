package proof

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxChoices bounds the other contents that are tried for a string that the templates compare with fixed texts.
const maxChoices = 3

// influence is how a value determines a field.
type influence int

const (
	noInfluence influence = iota
	// onPresence means that the field is absent when the value is varied.
	onPresence
	// onContent means that the field has another content when the value is varied.
	onContent
)

// difference is what one render has and others lack, and the reverse.
type difference struct {
	// fields are in the order of the render, and influences has an entry for each.
	fields     []*node
	influences map[*node]influence
	// caused has the outermost parts that the other renders lack.
	caused map[*node]bool
	// keptOut has the outermost parts that only the other renders have.
	keptOut []absence
}

// absence is a part of another render, and the node of this render in which it would be.
type absence struct{ part, place *node }

func newDifference() *difference {
	return &difference{influences: map[*node]influence{}, caused: map[*node]bool{}}
}

func differenceBetween(n, other *node) *difference {
	d := newDifference()
	d.add(n, other)
	return d
}

func (d *difference) isEmpty() bool { return len(d.fields)+len(d.keptOut) == 0 }

func (d *difference) add(n, other *node) {
	if n.shape != renderShape && n.hash == other.hash {
		return
	}
	if n.shape == scalarShape || n.shape != other.shape {
		d.mark(n, onContent)
		return
	}
	isPaired := map[*node]bool{}
	for i, paired := range pairChildren(n, other) {
		if paired == nil {
			d.caused[n.children[i]] = true
			d.mark(n.children[i], onPresence)
			continue
		}
		isPaired[paired] = true
		d.add(n.children[i], paired)
	}
	for _, part := range other.children {
		if !isPaired[part] {
			d.keptOut = append(d.keptOut, absence{part: part, place: n})
		}
	}
}

func (d *difference) mark(n *node, how influence) {
	for field := range n.fields() {
		if d.influences[field] == noInfluence {
			d.fields = append(d.fields, field)
		}
		d.influences[field] = max(d.influences[field], how)
	}
}

// isCaused reports whether a node is, or lies in, a part that the other renders lack.
func (d *difference) isCaused(n *node) bool {
	return n.enclosing(func(at *node) bool { return d.caused[at] }) != nil
}

// effect is what a value does to a render: the difference to the renders in which the value is varied.
type effect struct {
	*difference
	// at is empty for the effect of all values together.
	at valueedit.Path
	// texts has the strings and numbers in the value, in lower case.
	texts []string
	// without is the render without the value. It is nil if the chart needs the value.
	without *node
	// isOpaque is true if the chart refuses another content, and no render shows what the value does.
	isOpaque bool
}

func (e *effect) name() string {
	if len(e.at) == 0 {
		return "the release's values"
	}
	return e.at.String()
}

// isRead reports whether the chart reacts to the value at all.
func (e *effect) isRead() bool { return !e.isEmpty() || e.isOpaque }

// isIn reports whether a field spells out the value, or a part of it.
func (e *effect) isIn(field *node) bool {
	content := strings.ToLower(field.text)
	return slices.ContainsFunc(e.texts, func(text string) bool {
		// An image's repository or a file's setting may hold only a part of the value.
		isPart := field.text != "" && !field.isBoolean() && len(text) > len(content) && containsWord(text, content)
		return containsWord(content, text) || isPart && field.enclosing(isSplitText) != nil
	})
}

func isSplitText(n *node) bool { return n.isFile || n.isSetting || n.key == "image" }

// prober finds the effects of one side's values.
type prober struct {
	Side
	render *node
	// objects has the nodes of Side.Objects, which the varied renders share where they can.
	objects map[manifest.ID]parsedObject
	effects map[string]*effect
	probes  int
	// isStopped is true once a probe could not be made. The effects are then incomplete.
	isStopped bool
	// noise has the fields that differ between two renders of the same values. It is nil until a probe is made.
	noise map[*node]influence
}

type parsedObject struct {
	object *manifest.Object
	node   *node
}

func newProber(side Side) *prober {
	p := &prober{Side: side, objects: map[manifest.ID]parsedObject{}, effects: map[string]*effect{}}
	p.render = p.tree(side.Objects)
	for i, object := range side.Objects {
		p.objects[object.ID] = parsedObject{object: object, node: p.render.children[i]}
	}
	return p
}

func (p *prober) tree(objects manifest.Set) *node {
	return &node{shape: renderShape, children: lists.Map(objects, func(object *manifest.Object) *node {
		known, isKnown := p.objects[object.ID]
		if isKnown && (known.object == object || reflect.DeepEqual(known.object.Raw, object.Raw)) {
			return known.node
		}
		return newObject(object)
	})}
}

// probe returns nil if the chart refuses the values.
func (p *prober) probe(values manifest.Value) *node {
	p.isStopped = p.isStopped || p.probes == maxProbes
	if p.isStopped {
		return nil
	}
	p.probes++
	objects, err := p.Render(values)
	if err != nil {
		p.isStopped = errors.Is(err, ErrStopped)
		return nil
	}
	return p.tree(objects)
}

// allEffects returns the effect of each leaf, of each list as a whole, and of all values together. A list replaces the
// default list, and two values may each hide that the other has an effect.
func (p *prober) allEffects() []*effect {
	var effects []*effect
	leaves := leavesOf(p.Values, nil)
	for i, at := range leaves {
		if list := outermostList(at); list != nil && (i == 0 || !leaves[i-1].IsWithin(list)) {
			effects = append(effects, p.effectOf(list))
		}
		effects = append(effects, p.effectOf(at))
	}
	return append(effects, p.effectOf(nil).beyond(effects))
}

// beyond returns the part of an effect that none of some other effects has.
func (e *effect) beyond(others []*effect) *effect {
	rest := *e
	rest.difference = &difference{influences: e.influences, caused: e.caused}
	for _, field := range e.fields {
		hasField := func(other *effect) bool { return other.influences[field] != noInfluence }
		if !slices.ContainsFunc(others, hasField) {
			rest.fields = append(rest.fields, field)
		}
	}
	for _, absent := range e.keptOut {
		hasPlace := func(other absence) bool { return other.place == absent.place && other.part.key == absent.part.key }
		keepsOut := func(other *effect) bool { return slices.ContainsFunc(other.keptOut, hasPlace) }
		if !slices.ContainsFunc(others, keepsOut) {
			rest.keptOut = append(rest.keptOut, absent)
		}
	}
	return &rest
}

// effectOf varies a value in several ways, because no single way finds every effect: the value may equal the default,
// and a template may test only whether the value is set, or whether it equals a fixed text.
func (p *prober) effectOf(at valueedit.Path) *effect {
	if known := p.effects[at.String()]; known != nil {
		return known
	}
	e := &effect{difference: newDifference(), at: at, texts: textsIn(p.Values, at)}
	p.effects[at.String()] = e
	switch {
	case len(at) == 0:
		e.without = p.vary(e, manifest.Map{})
	case !at[len(at)-1].IsIndex:
		e.without = p.vary(e, removal{})
	}
	value := p.Values.Get(at.Keys()...).Raw
	isAlterationRefused := false
	if altered := (manifest.Value{Raw: value}).Altered().Raw; !reflect.DeepEqual(altered, value) {
		isAlterationRefused = p.vary(e, altered) == nil
	}
	if e.without == nil || differenceBetween(p.render, e.without).isEmpty() {
		for _, other := range p.otherContents(at, value, e.isEmpty()) {
			p.vary(e, other)
		}
	}
	p.dropNoise(e.difference)
	e.isOpaque = isAlterationRefused && e.isEmpty()
	return e
}

// vary adds to an effect what another content changes. It returns the render, or nil if the chart refuses the content.
func (p *prober) vary(e *effect, content any) *node {
	varied := p.probe(replaced(p.Values, e.at, content))
	if varied != nil {
		e.add(p.render, varied)
	}
	return varied
}

// dropNoise takes the fields out of a difference that vary from one render to the next.
func (p *prober) dropNoise(d *difference) {
	if p.noise == nil {
		p.noise = map[*node]influence{}
		if p.Chart.MayRenderRandomly([]byte(p.Values.Text())) {
			p.noise = differenceBetween(p.render, cmp.Or(p.probe(p.Values), p.render)).influences
		}
	}
	for field := range p.noise {
		delete(d.influences, field)
	}
	d.fields = slices.DeleteFunc(d.fields, func(field *node) bool { return p.noise[field] != noInfluence })
}

// otherContents returns what else to try for a value that the default cannot be told from: the zero of its type, and,
// if nothing has shown an effect yet, the texts that the templates compare its key with.
func (p *prober) otherContents(at valueedit.Path, value any, seemsUnused bool) []any {
	if number, isNumber := value.(float64); isNumber && number != 0 {
		return []any{0.0}
	}
	text, isString := value.(string)
	if !isString {
		return nil
	}
	var choices []string
	if key := at[len(at)-1].Key; seemsUnused && key != "" {
		pattern := regexp.MustCompile(`\b(?:eq|ne)\s+\(?\S*\.` + regexp.QuoteMeta(key) + `\b[^"]{0,40}"([^"]+)"`)
		choices = lists.Set(p.Chart.SearchActions(pattern))
	}
	choices = slices.DeleteFunc(append([]string{""}, choices...), func(choice string) bool { return choice == text })
	return lists.Map(choices[:min(len(choices), maxChoices+1)], func(choice string) any { return choice })
}

func textsIn(values manifest.Value, at valueedit.Path) []string {
	var texts []string
	for _, leaf := range leavesOf(values, at) {
		value := values.Get(leaf.Keys()...)
		switch value.Raw.(type) {
		case string, float64:
			texts = append(texts, strings.ToLower(strings.TrimSpace(value.Text())))
		}
	}
	return texts
}
