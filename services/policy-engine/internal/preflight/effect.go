package preflight

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// lostEffect says what a value did to the old render, unless most of that holds in the new one too.
func (s *lostSearch) lostEffect(at path, varied manifest.Set) string {
	caused, prevented := s.was.Compare(varied, s.noise)
	var missing, appeared []manifest.Fact
	for fact := range caused {
		if s.gone[fact] > 0 && !s.holdsAnyway(fact, s.given.Get(at...)) {
			missing = append(missing, fact)
		}
	}
	for fact := range prevented {
		if s.come[fact] > 0 {
			appeared = append(appeared, fact)
		}
	}
	switch {
	case len(missing) > 0 && 2*len(missing) >= len(caused) && !s.hasSuccessor(at, missing):
		return "it used to set " + describeFacts(missing)
	case len(caused) == 0 && len(appeared) > 0 && 2*len(appeared) >= len(prevented):
		return "it used to keep out " + describeFacts(appeared)
	}
	return ""
}

// apiDefaults is how facts end that the API server makes true by itself.
var apiDefaults = strings.Fields(`
	clientConfig.service.port=443 .failurePolicy=fail .matchPolicy=equivalent .imagePullPolicy=ifnotpresent .protocol=tcp .spec.replicas=1
	.revisionHistoryLimit=10 .progressDeadlineSeconds=600 .minReadySeconds=0 trategy.type=rollingupdate .podManagementPolicy=orderedready
	.terminationGracePeriodSeconds=30 .dnsPolicy=clusterfirst .restartPolicy=always .schedulerName=default-scheduler .enableServiceLinks=true
	.hostNetwork=false .hostPID=false .hostIPC=false .privileged=false .readOnly=false .readOnlyRootFilesystem=false .shareProcessNamespace=false
	Probe.initialDelaySeconds=0 Probe.timeoutSeconds=1 Probe.periodSeconds=10 Probe.successThreshold=1 Probe.failureThreshold=3 httpGet.scheme=http
	.spec.type=clusterip .sessionAffinity=none .externalTrafficPolicy=cluster .internalTrafficPolicy=cluster .ipFamilyPolicy=singlestack
	.publishNotReadyAddresses=false .volumeMode=filesystem .concurrencyPolicy=allow .suspend=false .backoffLimit=6 .minReplicas=1`)

// holdsAnyway reports whether the new render says the same in another way.
func (s *lostSearch) holdsAnyway(fact manifest.Fact, value manifest.Value) bool {
	hasObject := false
	hasSlot := false
	for other := range s.now.Facts(s.noise) {
		hasObject = hasObject || other.Object == fact.Object
		hasSlot = hasSlot || other.Slot == fact.Slot
	}
	if hasObject && !hasSlot && slices.ContainsFunc(apiDefaults, func(end string) bool { return strings.HasSuffix(fact.Path+"="+fact.Line, end) }) {
		return true
	}
	spelled := strings.ToLower(value.Text())
	word := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(spelled) + `($|[^\w.-])`)
	// A text speaks for itself, wherever it stands in the object. A number or a switch does only with what it is joined to.
	_, isText := value.Raw.(string)
	isTelling := isText && len(spelled) > 2 && word.MatchString(fact.Line)
	joined := slices.DeleteFunc(phrases(fact.Line), func(phrase string) bool { return spelled == "" || !word.MatchString(phrase) })
	for other := range s.come {
		isMoved := other.Line == fact.Line && field(other.Path) == field(fact.Path) && (other.Object == fact.Object || !hasObject && other.Object.Kind == fact.Object.Kind)
		if isMoved || isTelling && other.Object == fact.Object && word.MatchString(other.Line) ||
			len(joined) > 0 && other.Slot == fact.Slot && lists.ContainsAll(phrases(other.Line), joined) {
			return true
		}
	}
	return false
}

var afterKey = strings.NewReplacer(": ", ":", " = ", "=")

func phrases(line string) []string {
	return strings.FieldsFunc(afterKey.Replace(line), func(r rune) bool { return strings.ContainsRune(" \t,;&{}[]", r) })
}

var itemName = regexp.MustCompile(`(?i)(containers)\[[^\]]*\]`)

// field passes over which container it is in.
func field(path string) string { return itemName.ReplaceAllString(path, "$1") }

// hasSuccessor looks for a key that is new in the chart, has a like name and the same value, and acts on the same objects.
func (s *lostSearch) hasSuccessor(at path, missing []manifest.Fact) bool {
	defaults := manifest.Value{Raw: s.new.chart.Defaults()}
	oldDefaults := manifest.Value{Raw: s.old.chart.Defaults()}
	for _, other := range slices.Concat(path{}.leaves(s.new.values), path{}.leaves(defaults)) {
		value := s.new.values.Get(other...)
		if value.Raw == nil {
			value = defaults.Get(other...)
		}
		if slices.Equal(other, at) || oldDefaults.Get(other...).Raw != nil || value.Text() != s.given.Text(at...) || !areAlike(at, other) {
			continue
		}
		set, err := s.probe(s.new, altered(other, other.with(s.new.values, value)))
		caused, _ := s.now.Compare(set, s.noise)
		for fact := range caused {
			if err == nil && s.come[fact] > 0 && slices.ContainsFunc(missing, func(lost manifest.Fact) bool { return lost.Object == fact.Object }) {
				return true
			}
		}
	}
	return false
}

var keyWord = regexp.MustCompile(`[A-Z]?[a-z]{3,}`)

// areAlike reports whether the ends of two paths share a word that says something.
func areAlike(a, b path) bool {
	words := func(p path) []string {
		last := p[len(p)-1]
		if len(p) > 1 && slices.Contains([]string{"enabled", "create", "name", "type", "value"}, last) {
			last = p[len(p)-2]
		}
		return lists.Map(keyWord.FindAllString(last, -1), func(word string) string { return strings.TrimSuffix(strings.ToLower(word), "s") })
	}
	if len(b) > 1 && slices.Contains(words(a), strings.ToLower(b[len(b)-2])) {
		return true // log has become log.level
	}
	return slices.ContainsFunc(words(a), func(word string) bool { return slices.Contains(words(b), word) })
}

func describeFacts(facts []manifest.Fact) string {
	first := slices.MinFunc(facts, func(a, b manifest.Fact) int {
		return cmp.Or(a.Object.Compare(b.Object), cmp.Compare(a.Path, b.Path))
	})
	if first.Path == ".apiVersion" {
		return first.Object.String()
	}
	described := fmt.Sprintf("%s of %s", first.Path[1:], first.Object)
	if slices.ContainsFunc(facts, func(other manifest.Fact) bool { return other.Slot != first.Slot }) {
		described += ", and more"
	}
	return described
}
