package bare

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/sshconfig"
)

// sshAuth is a go-git AuthMethod that logs in with public keys. It always checks the server's host key, and no setting
// turns that check off.
type sshAuth struct {
	config ssh.ClientConfig
	// agentConn is the connection to ssh-agent, or nil if the agent is not used.
	agentConn net.Conn
}

func (*sshAuth) Name() string                               { return "ssh-public-keys" }
func (a *sshAuth) String() string                           { return a.Name() }
func (a *sshAuth) ClientConfig() (*ssh.ClientConfig, error) { return &a.config, nil }

func (a *sshAuth) closeAgent() {
	if a.agentConn != nil {
		_ = a.agentConn.Close()
	}
}

func newSSHAuth(endpoint *transport.Endpoint, host sshconfig.Host, credential config.Credential) (*sshAuth, error) {
	var knownHostsFiles []string
	if credential.KnownHostsFile != "" {
		knownHostsFiles = append(knownHostsFiles, credential.KnownHostsFile)
	}
	hosts, err := gitssh.NewKnownHostsDb(knownHostsFiles...)
	if err != nil {
		return nil, fmt.Errorf("no host keys to check the server against; "+
			"set knownHostsFile, or add it to ~/.ssh/known_hosts: %w", err)
	}
	auth := &sshAuth{}
	signers, err := auth.loadSigners(host, credential)
	if err != nil {
		auth.closeAgent()
		return nil, err
	}
	checkHostKey := hosts.HostKeyCallback()
	auth.config = ssh.ClientConfig{
		User: host.User,
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		// Without this the server may offer a type of key that known_hosts lacks.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(net.JoinHostPort(endpoint.Host, strconv.Itoa(endpoint.Port))),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			return explainHostKeyError(checkHostKey(host, remote, key), host, key)
		},
	}
	return auth, nil
}

func explainHostKeyError(err error, host string, key ssh.PublicKey) error {
	mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case !ok:
		return err
	case len(mismatch.Want) == 0:
		return fmt.Errorf("the host key of %s (%s) is not in known_hosts", host, ssh.FingerprintSHA256(key))
	}
	return fmt.Errorf("the host key of %s (%s) differs from the one at %s:%d",
		host, ssh.FingerprintSHA256(key), mismatch.Want[0].Filename, mismatch.Want[0].Line)
}

// loadSigners returns the key of the credential. Without one, it returns the keys that the SSH configuration names for
// the host, and then the keys in ssh-agent. The default keys in ~/.ssh come last, if the configuration names none.
func (a *sshAuth) loadSigners(host sshconfig.Host, credential config.Credential) ([]ssh.Signer, error) {
	if credential.SSHKeyFile != "" {
		signer, err := readPrivateKey(credential.SSHKeyFile, credential.SSHKeyPassphrase)
		return []ssh.Signer{signer}, err
	}
	inAgent := a.agentSigners()
	signers, readErr := readIdentities(host.IdentityFiles, inAgent)
	if !host.IdentitiesOnly {
		signers = append(signers, inAgent...)
	}
	if len(host.IdentityFiles) == 0 {
		defaults, _ := readIdentities(defaultIdentityFiles(), inAgent) // few people have all of them
		signers = append(signers, defaults...)
	}
	if len(signers) == 0 {
		const advice = "no SSH key: set sshKeyFile in a credentials entry, or load one into ssh-agent"
		return nil, errors.Join(errors.New(advice), readErr)
	}
	return signers, nil
}

// agentSigners connects to ssh-agent and returns its keys. A failure is ignored, as a key file may still work.
func (a *sshAuth) agentSigners() []ssh.Signer {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: os.Getenv("SSH_AUTH_SOCK")})
	if err != nil {
		return nil
	}
	a.agentConn = conn
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

func defaultIdentityFiles() []string {
	home, _ := os.UserHomeDir()
	dir := filepath.Join(home, ".ssh")
	return []string{filepath.Join(dir, "id_ed25519"), filepath.Join(dir, "id_ecdsa"), filepath.Join(dir, "id_rsa")}
}

// readIdentities returns a signer for each file that it can use, and the errors of the other files. A file with an
// encrypted key, or with only a public key, selects that key from those in ssh-agent.
func readIdentities(files []string, inAgent []ssh.Signer) ([]ssh.Signer, error) {
	var signers []ssh.Signer
	var errs []error
	for _, file := range files {
		signer, err := readPrivateKey(file, config.Secret{})
		if err != nil {
			signer = findSigner(inAgent, publicKeyOf(file, err))
		}
		if signer == nil {
			errs = append(errs, err)
			continue
		}
		signers = append(signers, signer)
	}
	return signers, errors.Join(errs...)
}

// publicKeyOf returns the public key of an identity whose private key could not be read because of readErr, or nil.
func publicKeyOf(file string, readErr error) ssh.PublicKey {
	if locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](readErr); isLocked && locked.PublicKey != nil {
		return locked.PublicKey
	}
	for _, path := range []string{file, file + ".pub"} {
		content, _ := os.ReadFile(path) // an unreadable file holds no key
		if key, _, _, _, err := ssh.ParseAuthorizedKey(content); err == nil {
			return key
		}
	}
	return nil
}

// findSigner returns the signer that has a public key, or nil.
func findSigner(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if key != nil && bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer
		}
	}
	return nil
}

func readPrivateKey(file string, passphraseSecret config.Secret) (ssh.Signer, error) {
	keyPEM, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key: %w", err)
	}
	passphrase, err := passphraseSecret.Read()
	if err != nil {
		return nil, err
	}
	var signer ssh.Signer
	if passphrase == "" {
		signer, err = ssh.ParsePrivateKey(keyPEM)
	} else {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(keyPEM, []byte(passphrase))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key %s: %w", file, err)
	}
	return signer, nil
}
