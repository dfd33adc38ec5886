package inventory_test

import (
	"fmt"
	"maps"
	"strings"
)

// Each of these manifests is one line, so that a pin is on the line of its document.

func helmRelease(name, version string, spec ...string) string {
	return fmt.Sprintf(
		"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s, namespace: web}, "+
			"spec: {chart: {spec: {chart: %[1]s, version: %s, sourceRef: {kind: HelmRepository, "+
			"name: charts}}}, %s}}\n",
		name,
		version,
		strings.Join(spec, ", "),
	)
}

func versionPatch(name, version string) string {
	return fmt.Sprintf(
		"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s, namespace: web}, "+
			"spec: {chart: {spec: {version: %s}}}}\n",
		name,
		version,
	)
}

func fluxKustomization(name, path string, spec ...string) string {
	return fromSource("GitRepository", "flux-system", name, path, spec...)
}

func fromSource(kind, source, name, path string, spec ...string) string {
	return fmt.Sprintf(
		"{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, "+
			"namespace: flux-system}, "+
			"spec: {path: %q, sourceRef: {kind: %s, name: %s}, %s}}\n",
		name,
		path,
		kind,
		source,
		strings.Join(spec, ", "),
	)
}

func gitRepository(name, url string, spec ...string) string {
	return fmt.Sprintf(
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s, "+
			"namespace: flux-system}, spec: {url: %q, %s}}\n",
		name,
		url,
		strings.Join(spec, ", "),
	)
}

func bootstrap(path, branch string, spec ...string) string {
	return documents(
		gitRepository("flux-system", "ssh://git@git.example/fleet", "ref: {branch: "+branch+"}"),
		fluxKustomization("flux-system", path, spec...),
	)
}

func configMap(namespace, name, data string) string {
	return fmt.Sprintf(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {%s}}\n",
		name,
		namespace,
		data,
	)
}

func secretManifest(namespace, name, data string) string {
	return fmt.Sprintf(
		"{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {%s}}\n",
		name,
		namespace,
		data,
	)
}

// documents puts one-line manifests on lines 1, 3, 5 and so on.
func documents(manifests ...string) string { return strings.Join(manifests, "---\n") }

// withBase returns the other files, and a folder "base" with the release shop at 1.0.0.
func withBase(others files) files {
	all := files{
		"base/kustomization.yaml": "resources: [charts.yaml, shop.yaml]",
		"base/charts.yaml":        charts,
		"base/shop.yaml":          helmRelease("shop", "1.0.0"),
	}
	maps.Copy(all, others)
	return all
}

// overlay returns the other files, and a cluster "a" whose kustomization builds on the base.
func overlay(kustomization string, others files) files {
	all := withBase(files{"clusters/a/kustomization.yaml": onBase + "\n" + kustomization})
	maps.Copy(all, others)
	return all
}

// withVariable returns a cluster "a" that applies the base with postBuild. others are more manifests for the cluster.
func withVariable(version, postBuild string, others ...string) files {
	return withBase(files{
		"base/shop.yaml": helmRelease("shop", version),
		"clusters/a/ks.yaml": documents(append(
			[]string{fluxKustomization("apps", "./base", "postBuild: {"+postBuild+"}")},
			others...,
		)...),
	})
}

const fromVars = "substituteFrom: [{kind: ConfigMap, name: vars}]"
