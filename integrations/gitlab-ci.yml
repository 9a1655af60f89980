# Reviews merge requests with tocopo. `tocopo init` writes this job with its TOCOPO_PACKAGE.
#
# TOCOPO_PACKAGE  git+URL@TAG of tocopo's repository, or a wheel's URL
# GITLAB_TOKEN    optional: an access token with the `api` scope, to post suggestions. It must not be a
#                 protected variable, which merge requests do not get.
tocopo:
  image: python:3.12
  # Of a project's defaults, only those that choose a runner.
  inherit:
    default: [tags]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
  # Merge requests read the cache that the default branch fills, which never runs what is in it.
  cache:
    key: tocopo
    paths: [.tocopo-wheels]
    unprotect: true
  script:
    # pip takes the tag's released wheel, and compiles only if there is none.
    - package=${TOCOPO_PACKAGE:-}
    - wheels=.tocopo-wheels/$(printf %s "$package" | git hash-object --stdin)
    - |
      case $package in git+*@v[0-9]*)
        ls "$wheels"/*.whl > /dev/null 2>&1 || pip wheel --quiet --no-deps --wheel-dir "$wheels" -- "$package"
        package=$(ls "$wheels"/*.whl)
      esac
    # Code Quality shows only what a report of the default branch lacks, and nothing if there is no such report. A
    # merge request's has just its own findings, so the default branch's is empty.
    - if [ -z "$CI_MERGE_REQUEST_IID" ]; then echo '[]' > tocopo.json; exit; fi
    - pip install --quiet -- "${package:?set TOCOPO_PACKAGE}"
    # A merged-results pipeline also has the target branch's commits, and sets the first of these.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - tocopo check --diff "$base" --exit-zero --output-format gitlab > tocopo.json
    # A fork's pipeline has no token. The Code Quality report shows its findings.
    - if [ -n "$GITLAB_TOKEN" ]; then tocopo review gitlab --exit-zero; else echo "No suggestions are posted, since this pipeline has no GITLAB_TOKEN."; fi
  artifacts:
    when: always
    reports:
      codequality: tocopo.json
