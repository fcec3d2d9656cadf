# What kwok reports in a kubelet's place. The first container's image decides a pod's fate:
# no-such-image, INVALID, crash-loop or never-ready. Any other image starts and is ready.
# The annotations sandbox/pull-outage, sandbox/ready-delay and sandbox/delete-delay each take a duration.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: start}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
      # A new pod, or one that backs off until the registry's outage is over.
      - key: >-
          select(.status.startTime == null or (.metadata.annotations["sandbox/pull-outage"] and
          any(.status.initContainerStatuses[]?, .status.containerStatuses[]?; .state.waiting.reason == "ImagePullBackOff")))
          | .metadata.name
        operator: Exists
  delay:
    durationFrom:
      expressionFrom: 'if .status.startTime then .metadata.annotations["sandbox/pull-outage"] else "0s" end'
  next:
    statusTemplate: |
      {{ $now := Now | Quote }}
      {{ $image := (first .spec.containers).image }}
      {{ $annotations := or .metadata.annotations dict }}
      {{ $outage := and (hasKey $annotations "sandbox/pull-outage") (not .status.startTime) }}
      {{ $unpullable := ternary "." "no-such-image|INVALID" $outage }}
      {{ $stuck := regexMatch $unpullable $image }}
      {{ $delayed := hasKey $annotations "sandbox/ready-delay" }}
      {{ $ready := not (or $stuck $delayed (regexMatch "crash-loop|never-ready" $image)) }}
      {{ $initialized := true }}

      {{ define "pull-error" }}
        {{ if contains "INVALID" . }}
          waiting:
            reason: InvalidImageName
            message: 'Failed to apply default image tag "{{ . }}": couldn''t parse image name "{{ . }}": invalid reference format'
        {{ else if contains "no-such-image" . }}
          waiting:
            reason: ErrImagePull
            message: 'rpc error: code = NotFound desc = failed to pull and unpack image "{{ . }}": failed to resolve reference "{{ . }}": {{ . }}: not found'
        {{ else }}
          waiting:
            reason: ErrImagePull
            message: 'failed to pull and unpack image "{{ . }}": failed to resolve reference "{{ . }}": failed to do request: dial tcp: lookup registry.example.com: no such host'
        {{ end }}
      {{ end }}

      {{/* A worker's init container has the Ray image, so a kubelet reports a bad image there. */}}
      initContainerStatuses:
      {{ range .spec.initContainers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        restartCount: 0
        state:
        {{ if not $initialized }}
          waiting: {reason: PodInitializing}
        {{ else if and $stuck (regexMatch $unpullable .image) }}
          {{ $initialized = false }}
          {{ template "pull-error" .image }}
        {{ else if eq (or .restartPolicy "") "Always" }}
          running: {startedAt: {{ $now }}}
        {{ else }}
          terminated: {exitCode: 0, reason: Completed, startedAt: {{ $now }}, finishedAt: {{ $now }}}
        {{ end }}
        ready: {{ $initialized }}
      {{ end }}

      containerStatuses:
      {{ range $index, $container := .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        restartCount: 0
        ready: {{ or $ready (and (gt $index 0) (not $stuck)) }}
        state:
        {{ if not $initialized }}
          waiting: {reason: PodInitializing}
        {{ else if and $stuck (regexMatch $unpullable .image) }}
          {{ template "pull-error" .image }}
        {{ else }}
          running: {startedAt: {{ $now }}}
        {{ end }}
      {{ end }}

      conditions:
      - {type: Initialized, status: "{{ ternary "True" "False" $initialized }}", lastTransitionTime: {{ $now }}}
      {{ range list "ContainersReady" "Ready" }}
      - type: {{ . }}
        lastTransitionTime: {{ $now }}
        status: "{{ ternary "True" "False" $ready }}"
        {{ if $ready }}
        reason: ""
        message: ""
        {{ else }}
        reason: ContainersNotReady
        message: "containers with unready status: [{{ (first $.spec.containers).name }}]"
        {{ end }}
      {{ end }}
      phase: {{ ternary "Pending" "Running" $stuck }}
      {{ if not .status.startTime }}
      startTime: {{ $now }}
      hostIP: {{ NodeIP | Quote }}
      podIP: {{ PodIPsWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace | first | Quote }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: become-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.metadata.annotations["sandbox/ready-delay"]', operator: Exists}
      - {key: .status.phase, operator: In, values: [Running]}
      - {key: '.status.conditions[] | select(.type == "Ready") | .status', operator: In, values: ["False"]}
      - {key: '.spec.containers[0].image | select(test("crash-loop|never-ready"))', operator: DoesNotExist}
  delay:
    durationFrom: {expressionFrom: '.metadata.annotations["sandbox/ready-delay"]'}
  next:
    statusTemplate: |
      containerStatuses:
      {{ range .status.containerStatuses }}
      - {{ set (deepCopy .) "ready" true | toJson }}
      {{ end }}
      conditions:
      {{ range list "ContainersReady" "Ready" }}
      - {type: {{ . }}, status: "True", reason: "", message: "", lastTransitionTime: {{ Now | Quote }}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: back-off-pulling}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - key: '(.status.initContainerStatuses[]?, .status.containerStatuses[]?) | .state.waiting.reason'
        operator: In
        values: [ErrImagePull]
  delay: {durationMilliseconds: 1000}
  next:
    statusTemplate: |
      {{ range $field := list "initContainerStatuses" "containerStatuses" }}
      {{ $field }}:
      {{ range index $.status $field }}
        {{ $status := deepCopy . }}
        {{ if eq (dig "state" "waiting" "reason" "" .) "ErrImagePull" }}
          {{ $message := printf "Back-off pulling image %q: ErrImagePull: %s" .image .state.waiting.message }}
          {{ $_ := set $status.state "waiting" (dict "reason" "ImagePullBackOff" "message" $message) }}
        {{ end }}
      - {{ toJson $status }}
      {{ end }}
      {{ end }}
---
# One crash a second, up to five, so that a test can wait for any count. Under restartPolicy Never
# the first crash is the last.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: crash}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Running]}
      - {key: '.spec.containers[0].image | select(test("crash-loop"))', operator: Exists}
      - {key: '.status.containerStatuses[0]? | select(.restartCount < 5 and .state.terminated == null) | .name', operator: Exists}
  delay: {durationMilliseconds: 1000}
  next:
    statusTemplate: |
      {{ $now := Now | Quote }}
      containerStatuses:
      {{ with first .status.containerStatuses }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        {{ if eq $.spec.restartPolicy "Never" }}
        restartCount: 0
        state:
          terminated: {exitCode: 1, reason: Error, startedAt: {{ .state.running.startedAt | Quote }}, finishedAt: {{ $now }}}
        {{ else }}
        restartCount: {{ add1 (toString .restartCount) }}
        state:
          waiting:
            reason: CrashLoopBackOff
            message: back-off 10s restarting failed container={{ .name }} pod={{ $.metadata.name }}_{{ $.metadata.namespace }}({{ $.metadata.uid }})
        lastState:
          terminated: {exitCode: 1, reason: Error, startedAt: {{ $now }}, finishedAt: {{ $now }}}
        {{ end }}
      {{ end }}
      {{ range rest .status.containerStatuses }}
      - {{ toJson . }}
      {{ end }}
---
# KubeRay's Redis clean-up Job must end before a fault-tolerant cluster can go.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: complete-job}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.metadata.ownerReferences[]?.kind', operator: In, values: [Job]}
      - {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: In, values: ["True"]}
  next:
    statusTemplate: |
      {{ $now := Now | Quote }}
      phase: Succeeded
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state:
          terminated: {exitCode: 0, reason: Completed, startedAt: {{ $now }}, finishedAt: {{ $now }}}
      {{ end }}
      conditions:
      {{ range list "ContainersReady" "Ready" }}
      - {type: {{ . }}, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }}}
      {{ end }}
---
# A kubelet reports a deleted pod as ended before it removes it. Ray answers SIGTERM with exit code 1.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: terminate}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: .status.phase, operator: NotIn, values: [Failed, Succeeded]}
  delay:
    durationFrom: {expressionFrom: '.metadata.annotations["sandbox/delete-delay"] // "0s"'}
  next:
    statusTemplate: |
      {{ $now := Now }}
      phase: Failed
      {{ range $field := list "initContainerStatuses" "containerStatuses" }}
      {{ $field }}:
      {{ range index $.status $field }}
        {{ $ended := dict "exitCode" 137 "reason" "ContainerStatusUnknown" }}
        {{ if .state.running }}
          {{ $ended = dict "exitCode" 1 "reason" "Error" "startedAt" .state.running.startedAt "finishedAt" $now }}
        {{ end }}
        {{ $status := set (deepCopy .) "ready" false }}
      - {{ set $status "state" (dict "terminated" (or .state.terminated $ended)) | toJson }}
      {{ end }}
      {{ end }}
      conditions:
      {{ range list "ContainersReady" "Ready" }}
      - {type: {{ . }}, status: "False", reason: PodFailed, message: "", lastTransitionTime: {{ Quote $now }}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: remove}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: .status.phase, operator: In, values: [Failed, Succeeded]}
  # Long enough for a watcher that skips to the latest state to see the pod as ended.
  delay: {durationMilliseconds: 200}
  next: {delete: true}
---
# kwok looks after no pod unless it has a stage for nodes. The sandbox's own nodes are born
# ready and with an address; this one is for a node that something else adds.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: register-node}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: .status.addresses, operator: DoesNotExist}
  next:
    statusTemplate: |
      addresses: [{type: InternalIP, address: {{ NodeIP | Quote }}}]
      {{ if not .status.conditions }}
      conditions: [{type: Ready, status: "True", reason: KubeletReady}]
      {{ end }}
