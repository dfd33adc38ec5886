package cli

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestOnlyRepositoryID(t *testing.T) {
	branches := []*pawlv1.Repository{{Id: "main"}, {Id: "live"}}
	for _, test := range []struct {
		name, flag string
		selected   []*pawlv1.Repository
		want       string
		wantsError bool
	}{
		{name: "no flag means every repository", selected: branches},
		{name: "one match", flag: "fleet", selected: branches[:1], want: "main"},
		{name: "a URL with two branches", flag: "https://git.example/fleet", selected: branches, wantsError: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := onlyRepositoryID(test.flag, test.selected)
			if got != test.want || (err != nil) != test.wantsError {
				t.Errorf("got %q and the error %v, want %q", got, err, test.want)
			}
		})
	}
}
