package tracking

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// placeWithIssues returns a place on a GitHub that lists open issues of Pawl's account, newest first, and a function
// that returns the edits so far.
func placeWithIssues(t *testing.T, bodies ...string) (*place, func() string) {
	t.Helper()
	var listed []string
	for i, body := range bodies {
		listed = append(listed, fmt.Sprintf(`{"number": %d, "body": %q, "user": {"id": 7}}`, len(bodies)-i, body))
	}
	edits := make(chan string, len(bodies))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := `{"data": {"viewer": {"databaseId": 7}}}`
		if r.Method == http.MethodPatch {
			var fields struct{ State string }
			_ = json.NewDecoder(r.Body).Decode(&fields) // the edits then lack the state
			edits <- path.Base(r.URL.Path) + fields.State
		} else if strings.HasSuffix(r.URL.Path, "/issues") {
			answer = "[" + strings.Join(listed, ",") + "]"
		}
		_, _ = w.Write([]byte(answer))
	}))
	t.Cleanup(server.Close)
	settings := config.Default()
	project := config.Project{Path: "acme/fleet"}
	project.Forge = config.Forge{URL: server.URL, Kind: config.GitHub, Token: config.Literal("sesame")}
	options := forge.Options{Config: settings, Network: httpclient.New(settings.Network), Clock: ct.NewClock()}
	client, err := forge.New(project, options)
	ct.Must(t, err)
	issues, err := forge.IssuesOf(client)
	ct.Must(t, err)
	return &place{issues: issues, branch: "main"}, func() (all string) {
		for len(edits) > 0 {
			all += <-edits + " "
		}
		return strings.TrimSpace(all)
	}
}

func TestWhichIssuesAreEdited(t *testing.T) {
	onMain := &place{branch: "main"}
	old := onMain.body(content{text: "Old"})
	ofInstallation := onMain.body(content{text: "Old", store: "abc"})
	ofBranch := (&place{branch: "next"}).body(content{text: "Old"})
	ofFolder := (&place{branch: "main", folder: "apps/"}).body(content{text: "Old"})
	for name, test := range map[string]struct {
		bodies    []string
		takesOver bool
		want      string
	}{
		"two runs have each opened one": {bodies: []string{old, old}, want: "1 2closed"},
		"other fleets":                  {bodies: []string{old, ofBranch, ofFolder}, want: "3"},
		"an installation's":             {bodies: []string{ofInstallation}},
		"taken over":                    {bodies: []string{ofInstallation}, takesOver: true, want: "1"},
	} {
		p, edits := placeWithIssues(t, test.bodies...)
		_, err := p.write(t.Context(), content{text: "New", isNeeded: true, takesOver: test.takesOver}, 0)
		ct.Must(t, err)
		ct.Equal(t, name, edits(), test.want)
	}
}
