package journeys

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// startForge implements "forge DIR". It commits DIR to a fake GitHub, and sets $PAWL_CONFIG to a configuration for
// that forge. $FLEET is the repository's URL, $FLEET_LOGIN that URL with a login, and $FLEET_BARE its directory.
func startForge(s *scriptEnv, args []string) {
	s.forge = world.NewGitHub(s, world.ReadFiles(s, s.MkAbs(args[0])))
	world.Files{"forge.yaml": "forges: [" + s.forge.ConfigEntry() + "]\n"}.Write(s, s.MkAbs("."))
	s.Setenv("FLEET", s.forge.GitURL())
	s.Setenv("FLEET_BARE", s.forge.Dir)
	s.Setenv("FLEET_LOGIN", strings.Replace(s.forge.GitURL(), "://", "://pawl:"+s.forge.Token+"@", 1))
	s.Setenv("PAWL_CONFIG", s.MkAbs("forge.yaml"))
}

// actOnPullRequest implements "request N show|comments|close|merge". It prints a pull request or its comments, or it
// closes or merges the pull request as a person.
func actOnPullRequest(s *scriptEnv, args []string) {
	number, err := strconv.Atoi(args[0])
	s.Check(err)
	switch args[1] {
	case "close":
		s.forge.Close(number)
	case "merge":
		s.forge.Merge(number, world.BySquash)
	case "comments":
		_, _ = fmt.Fprint(s.Stdout(), strings.Join(s.forge.PullRequests()[number-1].Comments, "\n"))
	default:
		r := s.forge.PullRequests()[number-1]
		_, _ = fmt.Fprintf(s.Stdout(), "%s %s %v\n%s\n%s", r.State, r.Head, r.Checks, r.Title, r.Body)
	}
}

// openPullRequest implements "propose BRANCH". It opens a pull request from a branch, as a person.
func openPullRequest(s *scriptEnv, args []string) { s.forge.OpenPullRequest(args[0], "Merge "+args[0]) }
