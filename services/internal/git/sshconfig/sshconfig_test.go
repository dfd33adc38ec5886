package sshconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatAConfigurationSaysOfAHost(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	const included = "Match exec true\n IdentityFile /no\nHost work\n IdentityFile /included\n"
	for name, c := range map[string]struct{ config, port, login, want string }{
		"nothing": {want: "git@work:22 []"},
		"an alias": {
			config: "Host work\n HostName git.example\n Port 2222\n User me\n IdentityFile ~/.ssh/w\n" +
				" IdentitiesOnly yes",
			want: "me@git.example:2222 [HOME/.ssh/w] only",
		},
		"the URL wins": {config: "Port 2222\nUser me", port: "23", login: "you", want: "you@work:23 []"},
		"the first value wins, and keys add up": {
			config: "Host w*\nPort 1\nIdentityFile /a\nHost *\nPort 2\nIdentityFile /b",
			want:   "git@work:1 [/a /b]",
		},
		"other hosts": {config: "Host home\nIdentityFile /a\nHost * !work\nIdentityFile /b", want: "git@work:22 []"},
		"spellings": {
			config: "\ufeffidentityfile=/a # mine\r\n# IdentityFile /no\r\n\tIDENTITYFILE = \"/b c\"\r\n",
			want:   "git@work:22 [/a /b c]",
		},
		"tokens": {
			config: "HostName %h.example\nIdentityFile %d/%r@%h-%n-%p-%%\nIdentityFile ${KEYS}/a",
			want:   "git@work.example:22 [HOME/git@work.example-work-22-% /keys/a]",
		},
		"Match": {
			config: "HostName git.example\nMatch host work\nIdentityFile /no\nMatch host a,*.example !user me\n" +
				"IdentityFile /a\nMatch originalhost work exec true\nIdentityFile /no\nMatch all\nIdentityFile /b",
			want: "git@git.example:22 [/a /b]",
		},
		"a relative Include":  {config: "Include *.conf absent\nIdentityFile /a", want: "git@work:22 [/included /a]"},
		"an Include in home":  {config: "Include ~/more.conf", want: "git@work:22 [/included]"},
		"another's Include":   {config: "Host home\nInclude more.conf", want: "git@work:22 []"},
		"a circular Include":  {config: "\nInclude config", want: "HOME/config:2: includes are more than 16 deep"},
		"a port that is text": {config: "Host work\nPort ssh", want: `HOME/config:2: "ssh" is not a port`},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			for file, content := range map[string]string{"config": c.config, "more.conf": included} {
				if err := os.WriteFile(filepath.Join(home, file), []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			r := reader{alias: "work", home: home, port: c.port, login: c.login}
			host, err := r.resolve(filepath.Join(home, "config"))
			got := fmt.Sprintf("%s@%s:%d %s", host.User, host.Name, host.Port, host.IdentityFiles)
			if host.IdentitiesOnly {
				got += " only"
			}
			if err != nil {
				got = err.Error()
			}
			got = strings.ReplaceAll(got, home, "HOME")
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
