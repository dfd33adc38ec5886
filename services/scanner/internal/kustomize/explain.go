package kustomize

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// failure is an error of kustomize's, in the repository's terms.
type failure struct {
	fault *pawlv1.Problem
	// part is the path to leave out so that the rest may build; it is "" if there is none.
	part        string
	reach       []*origin.File
	isComponent bool
	duplicates  duplicates
}

var (
	// entered matches each step on kustomize's way down to the cause.
	entered     = regexp.MustCompile(`(?:recursed accumulation of|recursed merging from|make target for) path '/k(\d+)': |(?:merging|accumulating) resources from '\.\./f(\d+)': `)
	numbered    = regexp.MustCompile(`(?:\.\.)?/f(\d+)\b`)
	registered  = regexp.MustCompile(`already registered id: (\w+)\.[^/]*/(\S+)\.[^.\s']+`)
	afterCause  = regexp.MustCompile(`(?s)'?: must build at directory.*|"$`)
	preamble    = regexp.MustCompile("(?s)^trouble configuring builtin \\w+ with config: `.*`: ")
	quotesNames = regexp.MustCompile(`no resource matches strategic merge patch "[^"]*"|may not add resource with an already registered id: [^\s']+|` +
		`\w+ operation does not apply: doc is missing (?:path|key): [^\s:]+|testing value \S+ failed|namespace transformation produces ID conflict`)
)

func (p *plan) explain(err error) failure {
	message := err.Error()
	failed := failure{}
	at := p.root.at
	if steps := entered.FindAllStringSubmatchIndex(message, -1); len(steps) > 0 {
		last := steps[len(steps)-1]
		if last[2] >= 0 {
			number, _ := strconv.Atoi(message[last[2]:last[3]])
			f := p.folders[min(number, len(p.folders)-1)]
			at = f.at
			failed.part = f.path()
			failed.reach = f.reach()
			failed.isComponent = f.isComponent()
		} else if t := p.text(message[last[4]:last[5]]); t.file != nil {
			at = t.at
			failed.part = t.path()
			failed.reach = []*origin.File{t.file}
		}
		message = afterCause.ReplaceAllString(message[last[1]:], "")
	}
	if named := numbered.FindStringSubmatch(message); named != nil {
		at = p.text(named[1]).at
	}
	message = numbered.ReplaceAllStringFunc(message, func(name string) string { return p.text(numbered.FindStringSubmatch(name)[1]).at.GetFile() })
	message = preamble.ReplaceAllString(message, "")
	if p.hasSecrets {
		message = cmp.Or(quotesNames.FindString(message), "its message is withheld as it may quote a Secret; run kustomize build to see it")
	}
	failed.fault = problem.Loss(at, "kustomize cannot build this: "+strings.TrimSpace(message))
	if twice := registered.FindStringSubmatch(message); twice != nil {
		failed.fault = problem.Loss(at, "a duplicate: this adds "+twice[1]+" "+twice[2]+", which the build has already")
		failed.duplicates = duplicates{{kind: twice[1], name: twice[2], fault: failed.fault}}
	}
	return failed
}

// text looks up a number from a message, where the repository's own text may have put anything.
func (p *plan) text(digits string) *text {
	if number, exists := numberOf(digits, "", len(p.texts)); exists {
		return p.texts[number]
	}
	return &text{at: p.root.at}
}
