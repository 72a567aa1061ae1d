"""`moorage explain`: why a demand is where it is, and what is on a target."""

from moorage.cli import options
from moorage.cli.failing import expecting_errors


def explain(
    subject: options.Subject,
    files: options.Files = None,
    exclude: options.Excluded = None,
    live: options.Live = False,
    at: options.At = None,
    output: options.Output = None,
    full: options.Unfolded = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AnyNamespace = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    landscaper_namespace: options.LandscaperNamespace = options.LANDSCAPER_NAMESPACE,
) -> None:
    """Give every target's verdict on a demand, or show what is on a target."""
    from moorage.cli.question import Question
    from moorage.cli.views.data import print_data
    from moorage.cli.views.explanation import show_explanation
    from moorage.cli.views.explanation_data import of_explanation
    from moorage.cli.views.screen import Screen
    from moorage.offline import explanation
    from moorage.offline.references import parse_reference

    question = Question(
        files=files,
        excluded=exclude,
        live=live,
        at=at,
        namespace=namespace,
        kubeconfig=kubeconfig,
        context=context,
        landscaper_namespace=landscaper_namespace,
    )
    with expecting_errors():
        reference = parse_reference(*subject)
        question.narrow_to(reference.known_kind())
        snapshot = question.snapshot()
        key = question.find(snapshot, reference, anywhere=all_namespaces)
        result = explanation.explain(question.forecast(snapshot), key)
    if output:
        print_data(of_explanation(result, full=full), output)
    else:
        Screen(fold=not full).show(show_explanation, result)
