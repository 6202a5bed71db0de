load/invalid-slash-name:
  about: A theta's file name cannot be a command.
  wrong:
    SumUp.theta: |
      ---
      mode: prompt
      ---
      @`Sum up this project.`
  right:
    sum-up.theta: |
      ---
      mode: prompt
      ---
      @`Sum up this project.`

load/non-canonical-extension:
  about: A file's extension is Theta's, but not in lower case.
  wrong:
    sum-up.THETA: |
      ---
      mode: prompt
      ---
      @`Sum up this project.`
  right:
    sum-up.theta: |
      ---
      mode: prompt
      ---
      @`Sum up this project.`

load/case-collision:
  about: Two files of one folder differ only in the case of their names.
  found_by: pi
  wrong:
    .pi/theta/Review.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`
  right:
    .pi/theta/review-all.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`
  beside:
    .pi/theta/review.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`

load/cross-source-shadow:
  about: A theta is hidden by one of the same name from a source with a higher priority.
  found_by: pi
  wrong:
    .pi/theta/review.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`
  right:
    .pi/theta/review-here.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`
  beside:
    ~/.pi/agent/theta/review.theta: |
      ---
      mode: prompt
      ---
      @`Review the open changes.`

load/cross-format-collision:
  about: A theta has the name of a prompt template, a skill, a command or a theta of equal priority.
  found_by: pi
  wrong:
    .pi/theta/review.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`
  right:
    .pi/theta/review-commit.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`
  beside:
    .pi/prompts/review.md: |
      Review the open changes.

load/missing-source:
  about: A path from the command line, the settings or a package does not exist.
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "thetaPaths": ["../job"] }
  right:
    .pi/settings.json: |
      { "thetaPaths": ["../jobs"] }
  beside:
    jobs/review.theta: |
      ---
      mode: prompt
      ---
      @`Review the last commit.`

load/unreadable-source:
  about: A folder of thetas cannot be read.
  found_by: pi
  wrong:
    "": |
      chmod 000 .pi/theta
  right:
    "": |
      chmod 755 .pi/theta

load/wrong-type-source:
  about: A path is neither a Theta file nor a folder.
  found_by: pi
  wrong:
    "": |
      theta check README.md
  right:
    "": |
      theta check .pi/theta

load/unreadable:
  about: A Theta file cannot be read.
  found_by: pi
  wrong:
    "": |
      chmod 000 .pi/theta/review.theta
  right:
    "": |
      chmod 644 .pi/theta/review.theta

load/settings-unreadable:
  about: A settings file cannot be read.
  found_by: pi
  wrong:
    "": |
      chmod 000 .pi/settings.json
  right:
    "": |
      chmod 644 .pi/settings.json

load/settings-invalid-json:
  about: A settings file is not JSON.
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "theta": { "scanPackages": false, } }
  right:
    .pi/settings.json: |
      { "theta": { "scanPackages": false } }

load/settings-invalid-entry:
  about: An entry of `thetaPaths` is not a string.
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "thetaPaths": [{ "path": "../jobs" }] }
  right:
    .pi/settings.json: |
      { "thetaPaths": ["../jobs"] }

load/settings-value-out-of-range:
  about: A setting has a value of the wrong kind.
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "theta": { "scanPackages": "no" } }
  right:
    .pi/settings.json: |
      { "theta": { "scanPackages": false } }

load/settings-shadow:
  about: A setting is given under both Theta's name and pi-loom's.
  added: true
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "looms": { "scanPackages": true }, "theta": { "scanPackages": false } }
  right:
    .pi/settings.json: |
      { "theta": { "scanPackages": false } }

load/invalid-extension:
  about: An entry of `thetaPaths` names a file that is no theta.
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "thetaPaths": ["../jobs/*"] }
  right:
    .pi/settings.json: |
      { "thetaPaths": ["../jobs/*.theta"] }
  beside:
    jobs/notes.md: |
      Jobs that run each night.

load/manifest-invalid:
  about: A package's `pi.theta` is not a list of paths.
  found_by: pi
  wrong:
    package.json: |
      { "pi": { "theta": "./jobs" } }
  right:
    package.json: |
      { "pi": { "theta": ["./jobs"] } }

load/manifest-escapes-package:
  about: An entry of a package's `pi.theta` points outside the package.
  found_by: pi
  wrong:
    package.json: |
      { "pi": { "theta": ["../jobs"] } }
  right:
    package.json: |
      { "pi": { "theta": ["./jobs"] } }

load/discovery-slow:
  about: The search through installed packages stopped at its limit.
  found_by: pi
  wrong:
    .pi/settings.json: |
      { "theta": { "scanPackagesMaxFiles": 1 } }
  right:
    .pi/settings.json: |
      { "theta": { "scanPackagesMaxFiles": 2000 } }
