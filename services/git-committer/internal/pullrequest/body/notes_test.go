package body

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestQuoteMarkdown(t *testing.T) {
	// In want, "°" is a zero-width space, and the marks of the quote are left out.
	for written, want := range map[string]string{
		"## What's new ##\r\n* **a** `b`\r\n  - c\r\n\r\n---\r\n1. d": "**What's new**\n\n* **a** `b`\n  - c\n\n1. d",
		"by @bob in https://x.example/a/b/pull/12.":                   "by @°bob in `#°12`.",
		"Fixes [#3](https://x.example/a/b/issues/3)":                  `F°ixes \#°3`,
		"[up](https://x.example) https://y.example":                   "[up](https://x.example) <https://y.example>",
		"[x](javascript:go) [y](/relative)":                           "x y",
		"![logo](https://x.example/a.png) <img src=x>":                "logo",
		"[![CI](https://x.example/a.svg)](https://x.example/b)":       "[CI](https://x.example/b)",
		`\![x](https://x.example/a) \!` + "<b>[y](https://x.example)": `\\x \![y](https://x.example)`,
		"[[https://x.example/a.png]]":                                 "\\[°\\[°`https://x.example/a.png]]`",
		"@<b>all</b> &#64;all \\@all @<!-- -->all":                    "@°all @°all @°all @°all",
		"</details><script>x</script> <name>":                         "&lt;script&gt;x&lt;/script&gt; &lt;name&gt;",
		"<!-- pawl-notes end --><!-- pawl:1":                          `&lt;\!-- pawl:1`,
		"`<img src=x>` `":                                             "`<°img src=x>` '",
		"> [!WARNING]\n> Back up":                                     "**WARNING**\n\nBack up",
		"~~~yaml\na: <b>\n```\n/merge":                                "```text\n a: <b>\n `°`°`°\n /merge\n```",
		"| a | b |\n|---|---|\n| 1 | 2 |":                             "| a | b |\n|---|---|\n| 1 | 2 |",
	} {
		quote := strings.ReplaceAll(quoteMarkdown(written), "\u200b", "°")
		if got := regexp.MustCompile(`(?m)^> ?`).ReplaceAllString(quote, ""); got != want+"\n" {
			t.Errorf("%q became %q, want %q", written, got, want)
		}
	}
}

var (
	quotedFence = regexp.MustCompile("(?s)> ```text\n.*?> ```\n")
	keptMarkup  = regexp.MustCompile("`[^`\n]*`|<(?i:https?):[^<>]*>|]\\((?i:https?):[^()]*\\)|\\\\.")
)

func FuzzQuoteMarkdown(f *testing.F) {
	f.Add("# a\n```\n<img>\n```\n![a](b) [c](https://d.example) `e` <!-- f")
	f.Fuzz(expectHarmlessQuote)
}

func TestMixedMarkupStaysHarmless(t *testing.T) {
	pieces := strings.Split("`|```|\n|\r|> |- |# |!|[|]|(|)|<|>|<b>|<img src=x>|<!--|-->|\\|&lt;|&#33;|@|a|1| |~~~|"+
		"https://x.example/|](https://x.example)|![a](b)", "|")
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the test must be repeatable
	for range 3000 {
		var written strings.Builder
		for range 12 {
			written.WriteString(pieces[random.IntN(len(pieces))])
		}
		expectHarmlessQuote(t, written.String())
	}
}

func expectHarmlessQuote(t *testing.T, written string) {
	t.Helper()
	quote := quoteMarkdown(written)
	outside := keptMarkup.ReplaceAllString(quotedFence.ReplaceAllString(quote, ""), "")
	isQuoted := strings.Count("\n"+quote, "\n>") == strings.Count(quote, "\n")
	if !isQuoted || strings.Contains(quote, "<!--") || strings.ContainsAny(outside, "<!`") {
		t.Fatalf("%q became %q", written, quote)
	}
}

const notesTestLimit = 58_000

func notedProposal(names ...string) *pawlv1.Proposal {
	proposal := &pawlv1.Proposal{Marker: &pawlv1.Marker{}}
	for _, name := range names {
		proposal.Notes = append(proposal.Notes, &pawlv1.ReleaseNotes{
			Name:    name,
			Version: "2.0.0",
			Text:    "from the archive",
			Request: &pawlv1.NotesRequest{Id: name, From: &pawlv1.Version{Version: "1.0.0"}},
		})
	}
	return proposal
}

func notesAnswer(subject pawlv1.NotesSubject, texts ...string) *pawlv1.NotesAnswer {
	notes := &pawlv1.NotesRange{Subject: subject, From: "7.0.0", To: "8.0.0"}
	for i, written := range texts {
		version := &pawlv1.VersionNotes{Version: fmt.Sprint("7.", len(texts)-i, ".0"), Text: written}
		notes.Versions = append(notes.Versions, version)
	}
	return &pawlv1.NotesAnswer{Ranges: []*pawlv1.NotesRange{notes}}
}

func TestAnApplicationsNotesJoinThoseOfTheArchive(t *testing.T) {
	proposal := notedProposal("shop")
	content, marker := Render(proposal, "Update", "", notesTestLimit)
	answer := notesAnswer(pawlv1.NotesSubject_NOTES_SUBJECT_APPLICATION, "No breaking changes", "## Breaking changes")
	answers := &pawlv1.NotesAnswers{ByRequest: map[string]*pawlv1.NotesAnswer{"shop": answer}}
	got, _ := WithNotes(content.Body, "", proposal, answers, notesTestLimit)
	want := regexp.MustCompile(`(?s)Chart <code>shop</code>, <code>1.0.0</code> → <code>2.0.0</code>.*` +
		`from the archive.*</details>.*Application in <code>shop</code>.*` +
		`2 versions: <b>breaking.* in <code>7.1.0</code>`)
	if !want.MatchString(got) || ReadMarker(got).GetContent() != marker.GetContent() {
		t.Errorf("got:\n%s", got)
	}
	if _, isChanged := WithNotes(got, got, proposal, answers, notesTestLimit); isChanged {
		t.Error("the same answers changed the body again")
	}
}

func TestLongNotesShareTheirRoom(t *testing.T) {
	for _, count := range []int{1, 3, 100} {
		answers := &pawlv1.NotesAnswers{ByRequest: map[string]*pawlv1.NotesAnswer{}}
		var names []string
		for i := range count {
			names = append(names, fmt.Sprint("shop-", i))
			long := "```\n" + strings.Repeat("a change, é\n", 1000)
			answers.ByRequest[names[i]] = notesAnswer(pawlv1.NotesSubject_NOTES_SUBJECT_CHART, long, long, "the oldest")
		}
		proposal := notedProposal(names...)
		diff := &pawlv1.ResourceDiff{Text: strings.Repeat("+ a line\n", 10_000)}
		proposal.Diffs = []*pawlv1.ProposedDiff{{Diffs: []*pawlv1.ResourceDiff{diff}}}
		content, _ := Render(proposal, "Update", "", notesTestLimit)
		got, _ := WithNotes(content.Body, "", proposal, answers, notesTestLimit)
		isBalanced := strings.Count(got, "```")%2 == 0 &&
			strings.Count(got, "<details") == strings.Count(got, "</details")
		if len(got) > notesTestLimit || !isBalanced || (count < 100 && strings.Count(got, "the oldest") != count) {
			t.Errorf("%d updates: %d bytes, %d of the oldest", count, len(got), strings.Count(got, "the oldest"))
		}
	}
}
