package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/cloudlogin"
)

// indexCredential returns the credential for an HTTP repository. It prefers Pawl's configuration to Helm's
// repositories file. If that file cannot be read, it returns both a usable credential and the error.
func (f *Fetcher) indexCredential(home *url.URL) (config.Credential, error) {
	credential := f.config.CredentialFor(home)
	if credential.HasLogin() {
		return credential, nil
	}
	helm, err := helmCredential(home)
	credential.Username = helm.Username
	credential.Password = helm.Password
	credential.CAFile = cmp.Or(credential.CAFile, helm.CAFile)
	if credential.CertFile == "" {
		credential.CertFile = helm.CertFile
		credential.KeyFile = helm.KeyFile
	}
	return credential, err
}

// helmCredential returns what "helm repo add" stored for a repository.
func helmCredential(home *url.URL) (config.Credential, error) {
	path := helmRepositoriesFile()
	content, err := os.ReadFile(path)
	// A file that may not be read is an error only if the user has named it.
	isDefaultUnreadable := errors.Is(err, os.ErrPermission) && os.Getenv("HELM_REPOSITORY_CONFIG") == ""
	if errors.Is(err, os.ErrNotExist) || isDefaultUnreadable {
		return config.Credential{}, nil
	}
	if err != nil {
		return config.Credential{}, fmt.Errorf("reading Helm's repositories: %w", err)
	}
	file, parseErr := yamldoc.Parse(content)
	if parseErr != nil {
		return config.Credential{}, fmt.Errorf("%s:%d: %s", path, parseErr.Line, parseErr.Message)
	}
	if len(file.Documents) == 0 || yamldoc.Get(file.Documents[0], "repositories") == nil {
		return config.Credential{}, nil
	}
	for _, entry := range yamldoc.Get(file.Documents[0], "repositories").Content {
		base, err := weburl.Parse(yamldoc.Text(entry, "url"))
		isSameRepository := err == nil && weburl.Under(home, base) && weburl.Under(base, home)
		if isSameRepository {
			return config.Credential{
				Username: yamldoc.Text(entry, "username"),
				Password: config.Literal(yamldoc.Text(entry, "password")),
				CAFile:   yamldoc.Text(entry, "caFile"),
				CertFile: yamldoc.Text(entry, "certFile"),
				KeyFile:  yamldoc.Text(entry, "keyFile"),
			}, nil
		}
	}
	return config.Credential{}, nil
}

// helmRepositoriesFile returns the path at which Helm keeps repositories.yaml.
func helmRepositoriesFile() string {
	userHome, _ := os.UserHomeDir()
	base := filepath.Join(userHome, ".config")
	switch runtime.GOOS {
	case "darwin":
		base = filepath.Join(userHome, "Library", "Preferences")
	case "windows":
		base = os.Getenv("APPDATA")
	}
	dir := cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), base), "helm"))
	return cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), filepath.Join(dir, "repositories.yaml"))
}

// findLogin returns the login for a registry. It prefers Pawl's configuration, then Docker's configuration and
// credential helpers, then a cloud identity from the environment. A cloud identity is used only over TLS.
func (r *registryClient) findLogin(ctx context.Context) (*authn.AuthConfig, error) {
	configured := r.credential
	host := strings.ToLower(r.base.Host)
	if configured.HasLogin() {
		password, passwordErr := configured.Password.Read()
		token, tokenErr := configured.Token.Read()
		login := &authn.AuthConfig{Username: configured.Username, Password: password, RegistryToken: token}
		return login, errors.Join(passwordErr, tokenErr)
	}
	isTLS := r.base.Scheme == "https"
	if configured.Identity != "" && isTLS {
		return r.fetcher.clouds.Login(ctx, host)
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, r.repository)
	lacksDockerLogin := err != nil || authenticator == authn.Anonymous
	if lacksDockerLogin && isTLS && cloudlogin.HasIdentity(host) {
		return r.fetcher.clouds.Login(ctx, host)
	}
	if err != nil {
		return nil, fmt.Errorf("reading Docker's credentials: %w", err)
	}
	return authn.Authorization(ctx, authenticator)
}
