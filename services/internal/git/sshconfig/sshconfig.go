// Package sshconfig reads from OpenSSH's client configuration where a host is, and how to log in to it.
//
// The parser that go-git uses is unsuitable. It rejects a whole file that has a Match block, keeps the quotes around a
// path, misses an Include that starts with "~", and never reads a file again.
package sshconfig

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const systemFile = "/etc/ssh/ssh_config"

var environmentVariable = regexp.MustCompile(`\$\{\w+\}`)

// Host is how to reach one host.
type Host struct {
	Name string
	Port int
	User string
	// IdentityFiles are the paths of the keys to try, in order.
	IdentityFiles []string
	// IdentitiesOnly keeps the other keys in ssh-agent from being tried.
	IdentitiesOnly bool
}

// Resolve applies the user's and the system's configuration to the host in a URL. A port or a login name that is not
// empty takes precedence, as it does on the command line of ssh. The default login name is "git".
func Resolve(alias, port, login string) (Host, error) {
	home, _ := os.UserHomeDir() // without a home, only the system's file is found
	account, err := user.Current()
	if err != nil {
		account = &user.User{} // a container's user may have no account
	}
	// ssh takes the home directory from the account, whereas Pawl's other files follow $HOME.
	if _, err := os.Stat(userFile(home)); err != nil && account.HomeDir != "" {
		home = account.HomeDir
	}
	r := reader{alias: alias, home: home, localUser: account.Username, port: port, login: login}
	return r.resolve(userFile(home), systemFile)
}

func userFile(home string) string { return filepath.Join(home, ".ssh", "config") }

func (r *reader) resolve(files ...string) (Host, error) {
	for _, file := range files {
		if err := r.readFile(file, filepath.Dir(file), 0); err != nil {
			return Host{}, err
		}
	}
	port, err := strconv.Atoi(cmp.Or(r.port, "22"))
	if err != nil {
		return Host{}, fmt.Errorf("the port of %s, %q, is not a number", r.alias, r.port)
	}
	host := Host{
		Name:           r.currentHostName(),
		Port:           port,
		User:           cmp.Or(r.login, "git"),
		IdentitiesOnly: strings.EqualFold(r.identitiesOnly, "yes"),
	}
	tokens := strings.NewReplacer("%%", "%", "%d", r.home, "%h", host.Name, "%n", r.alias,
		"%p", strconv.Itoa(port), "%r", host.User, "%u", r.localUser)
	for _, written := range r.identityFiles {
		path := environmentVariable.ReplaceAllStringFunc(tokens.Replace(written), os.ExpandEnv)
		host.IdentityFiles = append(host.IdentityFiles, r.expandHome(path))
	}
	return host, nil
}

// currentHostName returns the host's real name, as far as the lines that have been read give it.
func (r *reader) currentHostName() string {
	return strings.ReplaceAll(cmp.Or(r.hostName, "%h"), "%h", r.alias)
}

func (r *reader) expandHome(path string) string {
	if rest, isInHome := strings.CutPrefix(path, "~/"); isInHome {
		return filepath.Join(r.home, rest)
	}
	return path
}
