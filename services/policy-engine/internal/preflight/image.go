package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// container is a use of an image.
type container struct {
	object      manifest.ID
	name, image string
}

// containersOf also takes an operator's spec.image.
func containersOf(set manifest.Set) []container {
	var found []container
	var visit func(id manifest.ID, v manifest.Value)
	visit = func(id manifest.ID, v manifest.Value) {
		for _, key := range v.Keys() {
			for _, item := range v.Items(key) {
				if _, hasImage := item.Map()["image"]; hasImage && (key == "containers" || key == "initContainers") {
					found = append(found, container{id, item.Text("name"), item.Text("image")})
				}
			}
			visit(id, v.Get(key))
		}
	}
	for _, o := range set {
		if image, isText := o.Get("spec", "image").Raw.(string); isText && image != "" {
			found = append(found, container{o.ID, "", image})
		}
		if o.ID.Kind != "CustomResourceDefinition" {
			visit(o.ID, o.Get("spec"))
		}
	}
	return found
}

// repositoryOf returns "" for what does not parse.
func repositoryOf(image string) string { return parseImage(image).repository }

func (r *run) checkImages() {
	before := containersOf(r.before())
	after := containersOf(r.new.final)
	for _, now := range after {
		if slices.ContainsFunc(before, func(was container) bool { return was.image == now.image }) {
			continue
		}
		i := slices.IndexFunc(before, func(was container) bool { return was.object == now.object && was.name == now.name })
		if repositoryOf(now.image) == "" && now.name == "" && (i < 0 || repositoryOf(before[i].image) == "") {
			continue // an operator's spec.image need not be a reference
		}
		if repositoryOf(now.image) == "" {
			r.reportInvalid(now, i >= 0 && repositoryOf(before[i].image) == "")
		} else if at, was := r.prefixed(now.image, before, after); at != nil {
			r.block(Image, at, fmt.Sprintf("the repository now has something in front of it: %s has %s, where it had %s", now.object, now.image, was))
		} else if i >= 0 {
			r.note(ImageChanged, fmt.Sprintf("%s becomes %s", before[i].image, now.image))
			r.assumeRehomedTag(parseImage(before[i].image), parseImage(now.image))
		}
	}
	if r.before() == nil {
		return
	}
	fresh := slices.DeleteFunc(after, func(now container) bool {
		return slices.ContainsFunc(before, func(was container) bool {
			return was.image == now.image || was.object == now.object && was.name == now.name
		})
	})
	if len(fresh) > 0 {
		r.note(ImageChanged, "it also runs "+text.List(lists.Set(lists.Map(fresh, func(c container) string { return c.image })), 5))
	}
}

// assumeRehomedTag is for a chart that takes the user's tag to a repository of its own choosing, which may lack it.
func (r *run) assumeRehomedTag(was, now imageRef) {
	if was.tag != now.tag || was.repository == now.repository || r.old.chart == r.new.chart {
		return
	}
	for _, at := range (path{}).leaves(r.new.values) {
		if strings.HasSuffix(strings.ToLower(at[len(at)-1]), "tag") && r.new.values.Text(at...) == now.tag {
			r.assumeImage(now, at, "", fmt.Sprintf("the chart now takes the tag %s from %s, which does not have it", now.tag, now.repository))
			return
		}
	}
}

// assumeImage has an image looked up in its registry. If it is not there, the message becomes a finding.
func (r *run) assumeImage(image imageRef, at path, pinID, message string) {
	isKnown := slices.ContainsFunc(r.verdict.GetAssumedImages(), func(other *pawlv1.AssumedImage) bool {
		return other.GetRepository() == image.repository && other.GetTag() == image.tag
	})
	switch {
	case isKnown:
	case r.isStandIn(at) || strings.Contains(image.repository, unknownPrefix) || strings.Contains(image.repository, "pawl-secret-"):
		r.doubt("an image was not looked up, as a part of its name is a stand-in")
	case len(r.verdict.GetAssumedImages()) == maxFindings:
		r.notCompared(fmt.Sprintf("the render has more than %d images to look up", maxFindings))
	default:
		finding := &pawlv1.Finding{
			Check: string(Image), Blocking: true, Path: at.spell(r.new.values), Keys: at, Message: clean(message), PinId: pinID,
		}
		r.verdict.AssumedImages = append(r.verdict.AssumedImages, &pawlv1.AssumedImage{Repository: image.repository, Tag: image.tag, Finding: finding})
	}
}

func (r *run) reportInvalid(now container, wasInvalid bool) {
	message := fmt.Sprintf("%s has the image %q, which is not a valid reference", now.object, now.image)
	switch {
	case strings.Contains(now.image, unknownPrefix): // that it is unknown has been said already
	case wasInvalid:
		r.doubt(message + ", nor is the current version's")
	default:
		var longest path
		for _, at := range (path{}).leaves(r.new.values) {
			value, _ := r.new.values.Get(at...).Raw.(string)
			if len(value) > 1 && strings.Contains(now.image, value) && (longest == nil || len(value) > len(r.new.values.Text(longest...))) {
				longest = at
			}
		}
		r.block(Image, longest, message)
	}
}

// prefixed finds a repository that the user set, and that an image now has behind something
// else than before. It returns the value and the earlier image.
func (r *run) prefixed(image string, before, after []container) (path, string) {
	now := repositoryOf(image)
	defaults := manifest.Value{Raw: r.new.chart.Defaults()}
	for _, at := range (path{}).leaves(r.new.values) {
		value, _ := r.new.values.Get(at...).Raw.(string)
		set, _, _ := strings.Cut(value, "@")
		if colon := strings.LastIndex(set, ":"); colon > strings.LastIndex(set, "/") {
			set = set[:colon]
		}
		key := strings.ToLower(strings.Join(at, "."))
		if !strings.HasSuffix(now, "/"+set) || repositoryOf(set) == now || value == defaults.Text(at...) ||
			!strings.Contains(key, "image") && !strings.Contains(key, "repo") || r.isSetInFront(strings.TrimSuffix(now, "/"+set)) {
			continue
		}
		for _, was := range before {
			earlier := repositoryOf(was.image)
			isStillUsed := slices.ContainsFunc(after, func(c container) bool {
				return repositoryOf(c.image) == earlier && c.object == was.object && c.name == was.name
			})
			if earlier != now && !isStillUsed && (earlier == repositoryOf(set) || strings.HasSuffix(earlier, "/"+set)) {
				return at, was.image
			}
		}
	}
	return nil, ""
}

// isSetInFront reports whether this very change of the values has asked for the prefix.
func (r *run) isSetInFront(prefix string) bool {
	return slices.ContainsFunc(path{}.leaves(r.new.values), func(at path) bool {
		return strings.TrimSuffix(r.new.values.Text(at...), "/") == prefix && r.old != nil && r.old.values.Text(at...) != r.new.values.Text(at...)
	})
}
