"""Failures of the command itself: the trainer never started, or was stopped from outside."""

from tts_datacheck.trainers.known_errors import KnownError, PrintedLine

_ACTIVATE = "Activate the trainer's environment, and start from the trainer's own folder."
LAUNCHING = (
    KnownError(
        "missing-script",
        "command",
        r"can't open file '.*|can't find '__main__' module.*",
        "Python cannot find the script. The command was started in another folder, or the name is mistyped.",
        "Change into the trainer's own folder with cd, and start again. Put a path with spaces in double quotes.",
        sign=PrintedLine.FAILURE,
    ),
    KnownError(
        "missing-module",
        "command",
        r"Error while finding module specification.*|(?i:python)[\w.]*: No module named \S+",
        "The module after -m is not installed in this Python, or the command was started in another folder.",
        f"{_ACTIVATE} Install the trainer there if it is a package. After -m, write the name without .py.",
        sign=PrintedLine.FAILURE,
    ),
    KnownError(
        "missing-program",
        "command",
        r"(^|[\s'])[^\s':]{1,80}'?(: command not found| is not recognized as (an internal|the name|a name)"
        r"| 不是内部或外部命令| は、内部コマンドまたは外部コマンド| не является внутренней)|command not found: \S+"
        r"|sh: \d+: \S+: not found|项识别为 cmdlet|Python was not found; run without",
        "The shell knows no such program: it is not installed, or its environment is not active.",
        f"{_ACTIVATE} On Windows, write python for python3, and put a command on one line, without \\ at line ends.",
        sign=PrintedLine.FAILURE,
    ),
    KnownError(
        "missing-launcher",
        "command",
        r"^KeyError: '((LOCAL_)?RANK|WORLD_SIZE|MASTER_(ADDR|PORT))'|environment variable \w+ expected, but not set"
        r"|Default process group has not been initialized",
        "The script expects variables that torchrun sets, such as LOCAL_RANK, and was started with plain python."
        " Your data is not at fault.",
        "Start it as: torchrun --nproc_per_node=1 SCRIPT, followed by its arguments.",
    ),
    KnownError(
        "wrong-arguments",
        "command",
        r"^SystemExit: .*(unrecognized arguments|arguments are required|invalid \w+( value)?:|expected \w+ argument"
        r"|is required|(?i:validation failed)|Parser key)",
        "The script does not accept its command line. Options differ between a trainer's versions.",
        "Run it with --help, and compare. Put a path with spaces in double quotes.",
    ),
    KnownError(
        "broken-script",
        "command",
        r"^(IndentationError|TabError)",
        "A script's lines are wrongly indented, most often after an edit by hand.",
        "Indent the line that the log shows like its neighbours, with spaces, or restore the file.",
    ),
    KnownError(
        "interrupted",
        "command",
        r"^KeyboardInterrupt\b|Detected KeyboardInterrupt|Keyboard interrupt(ion)? (detected|in main)|control-C event",
        "The run was stopped from outside, by Ctrl+C or a Stop button. Nothing in the log failed by itself.",
        "Start it again. In a Windows console, Ctrl+C stops the program unless text is selected. If you stopped it"
        " because it hung, `datacheck try` finds rows that never load.",
        sign=PrintedLine.ECHO,
    ),
    KnownError(
        "earlier-error",
        "command",
        r"returned non-zero exit status \d+|ChildFailedError|terminated with exit code \d+",
        "A program that this one started has failed. This line does not say why.",
        "Its own error is further up in the console. Give explain all that the console shows.",
        certain=False,
        sign=PrintedLine.ECHO,
    ),
)
