# tilt up                       runs NATS, the four services and the demo's fake servers as processes on loopback
# tilt up -- --cluster VALUES   deploys the chart to a local cluster, with the values file VALUES

version_settings(check_updates=False, constraint='>=0.33.0')
analytics_settings(enable=False)

config.define_string('cluster', usage='deploy the chart with this values file, instead of running processes')
config.define_string('dir', usage='the folder for built programs and state; .tilt by default')
config.define_string('port', usage='the first of nine consecutive ports; 7420 by default')
options = config.parse()
work = os.path.abspath(options.get('dir', '.tilt'))

SERVICES = ['notifier', 'scanner', 'policy-engine', 'git-committer']
SHARED = ['go.mod', 'internal', 'pkg', 'proto', 'services/internal']
NOT_BUILT = ['**/*_test.go', '**/testdata']

def package(service):
    return './services/%s/cmd/pawl-%s' % (service, service)

def build(path, program):
    return ['go', 'build', '-o', os.path.join(work, 'bin', program), path]

def run(program, *args):
    return [os.path.join(work, 'bin', program)] + list(args)

def processes(first_port):
    api = {service: '127.0.0.1:%d' % (first_port + i) for i, service in enumerate(SERVICES)}
    nats_port = first_port + 8
    settings = os.path.join(work, 'config.yaml')

    local_resource(
        'nats', labels='world', allow_parallel=True,
        cmd=build('github.com/nats-io/nats-server/v2', 'nats-server'),
        serve_cmd=run('nats-server', '--addr=127.0.0.1', '--port=%d' % nats_port, '--jetstream', '--store_dir', os.path.join(work, 'nats')),
        readiness_probe=probe(period_secs=1, tcp_socket=tcp_socket_action(nats_port, host='127.0.0.1')),
    )
    # Each start of this resource creates a new fleet and rewrites the configuration file, which restarts the services.
    local_resource(
        'world', labels='world', allow_parallel=True, deps=['tools/lab/cmd/demo', 'tools/lab/internal/world'], ignore=NOT_BUILT,
        cmd=['sh', '-c', 'rm -f "$0" && exec "$@"', settings] + build('./tools/lab/cmd/demo', 'demo'),
        serve_cmd=run('demo', '-world', settings, '-settings', 'services: {scanner: "%s", policyEngine: "%s", gitCommitter: "%s"}' % tuple([api[s] for s in SERVICES[1:]])),
        readiness_probe=probe(period_secs=1, exec=exec_action(['test', '-f', settings])),
    )
    for i, service in enumerate(SERVICES):
        http_port = first_port + 4 + i
        local_resource(
            service, labels='pawl', allow_parallel=True, resource_deps=['nats', 'world'],
            deps=['services/' + service, settings] + SHARED, ignore=NOT_BUILT,
            cmd=build(package(service), 'pawl-' + service),
            serve_cmd=run('pawl-' + service, '--config', settings, '--data-dir', os.path.join(work, 'data'),
                          '--nats=127.0.0.1:%d' % nats_port, '--listen', api[service], '--http=127.0.0.1:%d' % http_port),
            readiness_probe=probe(period_secs=1, http_get=http_get_action(http_port, host='127.0.0.1', path='/readyz')),
            links=[link('http://127.0.0.1:%d/' % http_port, 'Dashboard')] if service == 'notifier' else [],
        )
    local_resource('pawl', labels='pawl', allow_parallel=True, cmd=build('./tools/pawl', 'pawl'), deps=['tools/pawl', 'services'] + SHARED, ignore=NOT_BUILT)
    # The scan runs a whole round through all four services. tilt ci waits for this resource.
    local_resource('scan', labels='pawl', resource_deps=['pawl'] + SERVICES, cmd=run('pawl', 'scan', '--wait', '--deadline=2m', '--server', api['notifier']))

def cluster(values):
    chart = 'deploy/helm/pawl'
    images = ['image.repository=pawl.localhost']
    for service in SERVICES:
        custom_build(
            'pawl.localhost/pawl-' + service,
            'image=$(ko build --local --platform="linux/$(go env GOARCH)" %s) && docker tag "$image" "$EXPECTED_REF"' % package(service),
            deps=['services/' + service] + SHARED, ignore=NOT_BUILT,
        )
    # Tilt renders the chart without access to the cluster, so each render would generate new passwords and
    # certificates. Generate the Secrets once instead, and keep them in a file.
    secrets = os.path.join(work, 'secrets.yaml')
    if not os.path.exists(secrets):
        made = local(['helm', 'template', 'pawl', chart, '--namespace=pawl', '--values', values, '--set', images[0],
                      '--show-only=templates/secrets.yaml', '--show-only=templates/tls.yaml'], quiet=True)
        local(['sh', '-c', 'mkdir -p "$0" && umask 077 && cat >"$1"', work, secrets], stdin=made, echo_off=True)
    k8s_yaml([blob('{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pawl"}}'), secrets])
    k8s_yaml(helm(chart, name='pawl', namespace='pawl', values=values, set=images + ['secrets.generate=false', 'tls.source=existing']))
    k8s_resource('pawl-notifier', port_forwards=[7420, 7480])

if options.get('cluster'):
    cluster(options['cluster'])
else:
    processes(int(options.get('port', '7420')))
