package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file recognises an effect that the candidate keeps in another form, so that its value is not reported as lost.

// apiServerDefaults has the ends of the facts, written as PATH=LINE, that the API server makes true by default.
// "trategy" matches both strategy and updateStrategy, and "Probe" matches each kind of probe.
var apiServerDefaults = strings.Fields(`
	clientConfig.service.port=443 .failurePolicy=fail .matchPolicy=equivalent
	.imagePullPolicy=ifnotpresent .protocol=tcp .spec.replicas=1
	.revisionHistoryLimit=10 .progressDeadlineSeconds=600 .minReadySeconds=0
	trategy.type=rollingupdate .podManagementPolicy=orderedready
	.terminationGracePeriodSeconds=30 .dnsPolicy=clusterfirst .restartPolicy=always
	.schedulerName=default-scheduler .enableServiceLinks=true
	.hostNetwork=false .hostPID=false .hostIPC=false .privileged=false
	.readOnly=false .readOnlyRootFilesystem=false .shareProcessNamespace=false
	Probe.initialDelaySeconds=0 Probe.timeoutSeconds=1 Probe.periodSeconds=10
	Probe.successThreshold=1 Probe.failureThreshold=3 httpGet.scheme=http
	.spec.type=clusterip .sessionAffinity=none .externalTrafficPolicy=cluster
	.internalTrafficPolicy=cluster .ipFamilyPolicy=singlestack .publishNotReadyAddresses=false
	.volumeMode=filesystem .concurrencyPolicy=allow .suspend=false .backoffLimit=6 .minReplicas=1
	.pathType=implementationspecific`)

func isAPIServerDefault(fact manifest.Fact) bool {
	written := fact.Path + "=" + fact.Line
	return slices.ContainsFunc(apiServerDefaults, func(end string) bool { return strings.HasSuffix(written, end) })
}

// holdsInAnotherForm takes a fact that a value causes and the upgrade removes. It reports whether the candidate's
// render says the same in another way.
func (p *effectProber) holdsInAnotherForm(fact manifest.Fact, value manifest.Value) bool {
	keepsObject := false
	keepsField := false
	for other := range p.after.Facts(p.noise) {
		keepsObject = keepsObject || other.Object == fact.Object
		keepsField = keepsField || other.Field == fact.Field
	}
	if keepsObject && !keepsField && isAPIServerDefault(fact) {
		return true
	}

	content := strings.ToLower(value.Text())
	contentAsWord := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(content) + `($|[^\w.-])`)
	// A string is recognised wherever it stands in the object. A number or a boolean is too common for that, and is
	// recognised only together with its key, as in --max=3.
	_, isString := value.Raw.(string)
	isDistinctive := isString && len(content) > 2 && contentAsWord.MatchString(fact.Line)
	settings := slices.DeleteFunc(splitSettings(fact.Line), func(setting string) bool {
		return content == "" || !contentAsWord.MatchString(setting)
	})
	for other := range p.added {
		isSameObject := other.Object == fact.Object
		mayBeRenamedObject := !keepsObject && other.Object.Kind == fact.Object.Kind
		if (isSameObject || mayBeRenamedObject) && isSameInAnyContainer(fact, other) {
			return true
		}
		if isSameObject && isDistinctive && contentAsWord.MatchString(other.Line) {
			return true
		}
		if other.Field == fact.Field && len(settings) > 0 && lists.ContainsAll(splitSettings(other.Line), settings) {
			return true
		}
	}
	return false
}

var spaceAfterKeyRemover = strings.NewReplacer(": ", ":", " = ", "=")

// splitSettings splits a line of arguments or of a configuration file into words, and keeps each key with its value.
func splitSettings(line string) []string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t,;&{}[]", r) }
	return strings.FieldsFunc(spaceAfterKeyRemover.Replace(line), isSeparator)
}

var containerNamePattern = regexp.MustCompile(`(?i)(containers)\[[^\]]*\]`)

// isSameInAnyContainer reports whether two facts have the same line at the same path, apart from containers' names.
func isSameInAnyContainer(a, b manifest.Fact) bool {
	if a.Line != b.Line {
		return false
	}
	return containerNamePattern.ReplaceAllString(a.Path, "$1") == containerNamePattern.ReplaceAllString(b.Path, "$1")
}

// hasSuccessor reports whether another key has taken over from a value. A successor is new in the candidate chart,
// has a similar name and the same content, and acts on an object from which facts are missing.
func (p *effectProber) hasSuccessor(at path, missing []manifest.Fact) bool {
	candidate := p.run.candidate
	for _, other := range slices.Concat(leafPaths(candidate.values), leafPaths(candidate.defaults())) {
		content := candidate.values.Get(other...)
		if content.Raw == nil {
			content = candidate.defaults().Get(other...)
		}
		isNewKey := !other.equals(at) && p.run.current.defaults().Get(other...).Raw == nil
		if !isNewKey || content.Text() != p.currentValues.Text(at...) || !haveSimilarKeys(at, other) {
			continue
		}
		varied, err := p.run.probe(candidate, withAlteredValue(other, other.setIn(candidate.values, content)))
		if err == nil && p.addsToObjectsOf(missing, varied) && !p.bringsBack(missing, varied) {
			return true
		}
	}
	return false
}

// bringsBack reports whether the candidate's output with one value varied has a missing fact again. That value then
// says the opposite of the old value, as when disabled: true has become enabled: true.
func (p *effectProber) bringsBack(missing []manifest.Fact, varied manifest.Set) bool {
	_, restored := p.after.Compare(varied, p.noise)
	return slices.ContainsFunc(missing, func(fact manifest.Fact) bool { return restored[fact] > 0 })
}

// addsToObjectsOf takes the candidate's output with one value varied. It reports whether that value causes a fact that
// the upgrade adds to the object of any missing fact.
func (p *effectProber) addsToObjectsOf(missing []manifest.Fact, varied manifest.Set) bool {
	caused, _ := p.after.Compare(varied, p.noise)
	for fact := range caused {
		isInSameObject := func(other manifest.Fact) bool { return other.Object == fact.Object }
		if p.added[fact] > 0 && slices.ContainsFunc(missing, isInSameObject) {
			return true
		}
	}
	return false
}

// haveSimilarKeys reports whether the last meaningful keys of two paths share a word.
func haveSimilarKeys(old, other path) bool {
	oldWords := wordsOfLastKey(old)
	// The old key may have become a map, as when log becomes log.level.
	if len(other) > 1 && slices.Contains(oldWords, strings.ToLower(other.parent().lastKey())) {
		return true
	}
	otherWords := wordsOfLastKey(other)
	return slices.ContainsFunc(oldWords, func(word string) bool { return slices.Contains(otherWords, word) })
}

var (
	camelCaseWordPattern = regexp.MustCompile(`[A-Z]?[a-z]{3,}`)
	// genericKeys say nothing about a value without the key of their parent.
	genericKeys = []string{"enabled", "create", "name", "type", "value"}
)

// wordsOfLastKey returns the words of a path's last meaningful key, in lower case and without a plural s.
func wordsOfLastKey(at path) []string {
	key := at.lastKey()
	if len(at) > 1 && slices.Contains(genericKeys, key) {
		key = at.parent().lastKey()
	}
	return lists.Map(camelCaseWordPattern.FindAllString(key, -1), func(word string) string {
		return strings.TrimSuffix(strings.ToLower(word), "s")
	})
}
