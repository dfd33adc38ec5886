package policy

import (
	"cmp"
	"fmt"
)

// policyKey returns the setting that holds the subject's policy.
func (s Subject) policyKey() Key {
	if s.Image != nil {
		return KeyImages
	}
	return KeyChart
}

// applyMarked makes the ImagePolicy that a subject's line names its policy, if the settings take that line over.
// A policy that is a size limits the ImagePolicy to that size. Any other policy replaces the ImagePolicy.
func (s Settings) applyMarked(subject Subject) {
	marked := subject.Marked
	if marked.GetPolicy() == "" || s[KeyTakeOver].Text != "true" {
		return
	}
	key := subject.policyKey()
	written, hasPolicy := s[key]
	limit, isSize := sizesByName[written.Text]
	if hasPolicy && !isSize {
		return
	}
	setting, err := parseSetting(key, marked.GetPolicy(), marked.GetLocation())
	if err != nil || (hasPolicy && subject.Update > limit) {
		delete(s, key)
		return
	}
	isRange := setting.Range.IsExplicit() || setting.Image.Range.IsExplicit()
	if isRange && hasPolicy && limit < Major {
		setting.Text += " up to " + limit.String() // reasons quote the text, and the range alone would allow more
	}
	setting.IsMarked = true
	s[key] = setting
	if marked.GetOrder() != "" {
		order := newSetting(marked.GetOrder(), marked.GetLocation())
		order.IsMarked = true
		s[KeyImageOrder] = order
	}
}

// WhyMarkedIsUnusable says why the ImagePolicy that a subject's line names keeps Pawl from taking that line over, or
// returns "". bySize has the subject's settings for each size of update.
func WhyMarkedIsUnusable(subject Subject, bySize []Settings) string {
	marked := subject.Marked
	if marked.GetObstacle() == "" {
		return ""
	}
	// People delete an ImagePolicy once they have replaced it, so any policy can stand in for a missing one.
	isMissing := marked.GetLocation() == nil
	for _, settings := range bySize {
		written := settings[subject.policyKey()].Text
		if _, isSize := sizesByName[written]; written != "" && (isMissing || !isSize) {
			return ""
		}
	}
	replacement := "a range or a pattern"
	if subject.Image == nil {
		replacement = "a range"
	}
	title := cmp.Or(marked.GetTitle(), "the ImagePolicy "+marked.GetName()+" ($imagepolicy)")
	return fmt.Sprintf("takeOver cannot use %s, which %s; give this pin %s in its place",
		title, marked.GetObstacle(), replacement)
}
