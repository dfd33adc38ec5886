package preflight

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// This file finds the refusals that are not certain, because they rest on something that Pawl does not know. A doubt
// completes the words "the API server would refuse ..., unless".

const (
	// A Job that is deleted this soon after it finishes is taken to be gone by the next upgrade.
	shortJobTTL = time.Hour
	// A Job that is kept for longer than this is taken to be there at the next upgrade.
	longJobTTL = 24 * time.Hour

	madeUpDoubt = "the real content of a value that Pawl cannot read avoids that"
)

// standInPattern matches a stand-in or a placeholder that is a string.
var standInPattern = regexp.MustCompile(`(` + secretPrefix + `|` + unknownPrefix + `)[0-9A-Za-z_-]*`)

// jobTTL returns false for anything but a Job that is deleted some time after it finishes.
func jobTTL(object *manifest.Object) (time.Duration, bool) {
	if object == nil || object.ID.Kind != "Job" {
		return 0, false
	}
	ttl, err := time.ParseDuration(object.Text("spec", "ttlSecondsAfterFinished") + "s")
	return ttl, err == nil
}

func isGoneByNextUpgrade(deployed *manifest.Object) bool {
	ttl, expires := jobTTL(deployed)
	return expires && ttl <= shortJobTTL
}

func doubtAboutJob(found refusal) string {
	ttl, expires := jobTTL(found.deployed)
	if found.Change != nil && expires && ttl <= longJobTTL {
		return "the Job has been deleted by then, after its ttlSecondsAfterFinished"
	}
	return ""
}

// doubtAboutMadeUpValues returns a doubt if a refusal may be due to a stand-in or a placeholder. variants returns the
// result of renderWithOtherMadeUpValues.
func (r *run) doubtAboutMadeUpValues(found refusal, variants func() []manifest.Set) string {
	if found.Change != nil {
		if mayBeEqual(found.Change.From, found.Change.To) || mayBeEqual(found.Change.To, found.Change.From) {
			return madeUpDoubt
		}
		return ""
	}
	if showsMadeUpText(found.Value) || showsMaskedKey(found.Field) {
		return madeUpDoubt
	}
	isSame := func(other validate.Problem) bool { return found.breaksSameRule(other) && other.Value == found.Value }
	for _, objects := range variants() {
		problems, isRendered := r.revalidate(found, objects)
		if isRendered && !slices.ContainsFunc(problems, isSame) {
			return madeUpDoubt
		}
	}
	return ""
}

// mayBeEqual reports whether some real contents for the stand-ins in one text would make it equal to another text.
func mayBeEqual(withStandIns, other string) bool {
	parts := standInPattern.Split(withStandIns, -1)
	if len(parts) < 2 {
		return false
	}
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matches, _ := regexp.MatchString(`^`+strings.Join(parts, `[^"]+`)+`$`, other)
	return matches
}

func showsMadeUpText(content string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(strings.Trim(content, `"`))
	return containsStandIn(strings.ToLower(content)) || containsStandIn(string(decoded)) || showsMaskedKey(content)
}

func showsMaskedKey(content string) bool {
	return strings.Contains(secretkey.FromRender(content), secretkey.Prefix)
}

// renderWithOtherMadeUpValues renders the candidate several times, with other contents for all that Pawl has made up.
// That finds the stand-ins that cannot be told by their text, such as numbers. It returns the renders that succeed.
func (r *run) renderWithOtherMadeUpValues() []manifest.Set {
	s := r.candidate
	madeUp := slices.DeleteFunc(leafPaths(s.values), func(at path) bool { return !r.isMadeUp(at) })
	if len(madeUp) == 0 {
		return nil
	}
	var variants []manifest.Set
	for _, replacer := range standInReplacers(s) {
		values := s.values
		for _, at := range madeUp {
			values = at.setIn(values, replacer(at))
		}
		objects, err := r.probe(s, values)
		if err == nil {
			objects, err = r.postRender(s, objects)
		}
		if err == nil {
			variants = append(variants, objects)
		}
	}
	return variants
}
