package images

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// mapping is the annotations that say where one image's parts are.
type mapping map[policy.Key]*pawlv1.Annotation

// mappingsOf returns them by the image's name. Pawl's own spelling wins over Flux v1's.
func mappingsOf(annotations []*pawlv1.Annotation) map[string]mapping {
	mappings := map[string]mapping{}
	for _, annotation := range annotations {
		meaning := policy.MeaningOf(annotation.GetKey())
		if !meaning.IsPath() || policy.Check(annotation) != nil {
			continue
		}
		if mappings[meaning.Image] == nil {
			mappings[meaning.Image] = mapping{}
		}
		if earlier := mappings[meaning.Image][meaning.Key]; earlier == nil || !meaning.IsLegacy || policy.MeaningOf(earlier.GetKey()).IsLegacy {
			mappings[meaning.Image][meaning.Key] = annotation
		}
	}
	return mappings
}

func (b *binding) applyMappings() {
	mappings := mappingsOf(b.annotations)
	for _, name := range slices.Sorted(maps.Keys(mappings)) {
		if fault := b.apply(name, mappings[name]); fault != nil {
			b.Mistakes = append(b.Mistakes, fault)
			b.broken[name] = fault
		}
	}
}

// apply puts the image that a mapping describes in the place of what was found there.
func (b *binding) apply(name string, m mapping) *pawlv1.Problem {
	fields := map[policy.Key]Field{}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		var fault *pawlv1.Problem
		fields[key], fault = b.follow(m[key], key != policy.KeyTagPath)
		if fault != nil {
			return fault
		}
	}
	tagged := fields[policy.KeyTagPath]
	repository := fields[policy.KeyRepositoryPath]
	registry := fields[policy.KeyRegistryPath]
	first := cmp.Or(m[policy.KeyTagPath], m[policy.KeyRepositoryPath], m[policy.KeyRegistryPath])
	isLegacy := policy.MeaningOf(first.GetKey()).IsLegacy
	found := b.foundAt(name, tagged, repository)
	if isLegacy && repository.Node == nil {
		b.reportVoid(name, first, found)
		if found != nil {
			found.mapped = name
		}
		return nil
	}
	if found != nil && tagged.Node == nil && !found.IsWhole {
		tagged = found.Tag.Field
	}
	if found != nil && repository.Node == nil && len(found.Naming) > 0 {
		repository = found.naming
	}
	u, fault := b.mappedUse(first, tagged, repository, registry)
	if fault != nil {
		return fault
	}
	u.mapped = name
	u.isAutomatable = true
	if found != nil {
		u.alias = found.alias
	}
	b.uses = append(slices.DeleteFunc(b.uses, func(other *Use) bool {
		return slices.Equal(other.Tag.Path, u.Tag.Path) || other.mapped == "" && repository.Node != nil && slices.Equal(other.naming.Path, repository.Path)
	}), u)
	return nil
}

// foundAt returns the image that a mapping says more about, or nil.
func (b *binding) foundAt(name string, tagged, repository Field) *Use {
	i := slices.IndexFunc(b.uses, func(u *Use) bool { return tagged.Node != nil && slices.Equal(u.Tag.Path, tagged.Path) })
	if i < 0 {
		i = slices.IndexFunc(b.uses, func(u *Use) bool { return repository.Node != nil && slices.Equal(u.naming.Path, repository.Path) })
	}
	if i >= 0 {
		return b.uses[i]
	}
	if named := b.named(policy.Meaning{Image: name}); tagged.Node == nil && repository.Node == nil && len(named) == 1 {
		return named[0]
	}
	return nil
}

func (b *binding) mappedUse(first *pawlv1.Annotation, tagged, repository, registry Field) (*Use, *pawlv1.Problem) {
	fail := func(format string, args ...any) (*Use, *pawlv1.Problem) {
		return nil, problem.Error(first.GetLocation(), first.GetKey()+": "+fmt.Sprintf(format, args...))
	}
	scopeOf := func(f Field) scope { return b.scopeAt(f.Path[:len(f.Path)-1]) }
	end, _ := splitDigest(tagged)
	switch name, _, _ := splitReference(repository); {
	case repository.Node == nil:
		missing := policy.Meaning{Key: policy.KeyRepositoryPath, Image: policy.MeaningOf(first.GetKey()).Image}
		b.WantsDefaults = true
		return fail("Pawl cannot tell which repository this is for; give its values path in %s", missing.Spell())
	case !isRepository(name):
		return fail("%s holds %q, which is not an image's repository", repository.Path, text.Cut(repository.Text, 80))
	case tagged.Node == nil || slices.Equal(tagged.Path, repository.Path):
		if u := b.fromReference(scopeOf(repository), repository, true, registry); u != nil && b.Root.At(repository.Path) != nil {
			return u, nil
		}
		return fail("%s is not a reference that the release's values set", repository.Path)
	case !isTag(tagged.Text[:end]):
		return fail("%s holds %q, which is not a tag", tagged.Path, text.Cut(tagged.Text, 80))
	}
	stem := strings.TrimSuffix(fold(tagged.Path[len(tagged.Path)-1].Key), "tag")
	if !isImageKey(stem) {
		stem = ""
	}
	return b.fromTag(scopeOf(tagged), stem, tagged, repository, registry), nil
}

// reportVoid is for a mapping that Flux v1 dropped in silence.
func (b *binding) reportVoid(name string, first *pawlv1.Annotation, found *Use) {
	missing := policy.Meaning{Key: policy.KeyRepositoryPath, Image: name, IsLegacy: true}.Spell()
	message := fmt.Sprintf("%s needs %s beside it, with the values path of the image's name; without that Flux v1 ignores it", first.GetKey(), missing)
	if found != nil && found.naming.Node != nil {
		message = fmt.Sprintf("%s needs %s beside it, or Flux v1 ignores it; add %[2]s: %s, or remove it, as Pawl finds this image by itself", first.GetKey(), missing, found.naming.Path)
	}
	b.Mistakes = append(b.Mistakes, problem.Error(first.GetLocation(), message))
}

var pathStep = regexp.MustCompile(`(?:\\.|[^.\[\]\\])+`)

// follow reads the path in an annotation. Only a tag must be one that git sets.
func (b *binding) follow(annotation *pawlv1.Annotation, mayBeDefault bool) (Field, *pawlv1.Problem) {
	written := strings.TrimSpace(annotation.GetValue())
	var at yamltree.Path
	for _, key := range pathStep.FindAllString(written, -1) {
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && len(b.Root.At(at).List()) > 0 {
			at = append(at, yamltree.Step{Index: index})
		} else {
			at = at.Below(strings.ReplaceAll(key, `\.`, "."))
		}
	}
	n := b.Root.At(at)
	if n == nil && mayBeDefault {
		n = b.Defaults.At(at)
		b.WantsDefaults = true
	}
	if isScalar(n) && len(at) > 0 {
		return Field{at, n, b.Spell(n)}, nil
	}
	return Field{}, problem.Error(annotation.GetLocation(), annotation.GetKey()+": "+b.describeMissing(annotation, n))
}

func (b *binding) describeMissing(annotation *pawlv1.Annotation, n *yamltree.Node) string {
	written := annotation.GetValue()
	meaning := policy.MeaningOf(annotation.GetKey())
	if kind, _, _ := strings.Cut(written, ":"); slices.Contains([]string{"glob", "semver", "regex", "regexp"}, kind) || strings.ContainsAny(written, "~^*<>") {
		meaning.Key = policy.KeyImages
		return fmt.Sprintf("it takes a values path, and %q is a policy; that goes in %s", written, meaning.Spell())
	}
	if n != nil {
		return fmt.Sprintf("%s is not a single string; name the field below it", written)
	}
	var paths []string
	for at := range b.Root.Leaves() {
		paths = append(paths, at.String())
	}
	message := "the values have no " + written
	if closest := text.Closest(strings.TrimPrefix(strings.TrimPrefix(written, "spec."), "values."), paths); closest != "" {
		message += fmt.Sprintf("; did you mean %q?", closest)
	}
	return message
}
