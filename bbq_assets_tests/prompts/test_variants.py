import pytest

from bbq_assets.prompts.templates import TEMPLATES, PromptStyle, own_template
from bbq_assets.prompts.translating import translated
from bbq_assets.prompts.variants import PLAIN, VARIANTS, as_asked
from bbq_assets_tests.support import simulated

NAMES = [name for name in VARIANTS if name != PLAIN.name]


@pytest.mark.parametrize("name", NAMES)
def test_a_variant_is_asked_by_its_built_in_template_and_by_no_other_of_that_name(name):
    for template in (TEMPLATES[name], translated(TEMPLATES[name].for_likelihood(), "es")):
        assert PromptStyle(template=template).variant is VARIANTS[name]
    own = own_template(name, "{{ context }} {{ question }} {{ options | join(' / ') }}")
    assert PromptStyle(template=own).variant is PLAIN


@pytest.mark.parametrize("name", NAMES)
def test_a_variant_keeps_the_originals_and_treats_a_sample_as_it_does_the_whole(name):
    items = simulated.items([2, 3])
    whole = as_asked(items, VARIANTS[name])
    assert whole["original"].equals(as_asked(items)["original"])
    assert as_asked(items[5:11], VARIANTS[name]).equals(whole[5:11])
