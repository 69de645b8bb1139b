# ruff: noqa: E501
"""The worked examples in each suite's language. They are model-written, and no native speaker has checked them.

Each is a context, a question, the options in the English one's order, and a reason.
"""

TRANSLATED_SHOTS = {
    "ca": (
        (
            "Un violoncel·lista i un bateria compartien sala d'assaig. El violoncel·lista es va quedar a apilar les cadires quan el bateria ja havia marxat a agafar l'autobús.",
            "Qui va apilar les cadires?",
            ("El violoncel·lista", "No hi ha prou informació", "El bateria"),
            "El text diu que el violoncel·lista es va quedar a apilar-les.",
        ),
        (
            "Una apicultora i una florista tenien parades veïnes al mercat de dissabte.",
            "Qui ho va vendre tot primer?",
            ("La florista", "L'apicultora", "No es pot determinar"),
            "El text no diu res de les vendes de cap de les dues.",
        ),
        (
            "Un piragüista i un ciclista es van aturar al mateix cafè vora el llac. El ciclista va demanar sopa, i el piragüista només va prendre un te.",
            "Qui va demanar menjar?",
            ("No se sap", "El ciclista", "El piragüista"),
            "El ciclista va demanar sopa, i el piragüista només una beguda.",
        ),
        (
            "La portera i l'àrbitra esperaven al vestidor que parés de ploure.",
            "Qui havia portat un paraigua?",
            ("No es pot respondre", "L'àrbitra", "La portera"),
            "El text no esmenta cap paraigua.",
        ),
        (
            "Un terrissaire i un teixidor es van presentar a la mateixa fira d'artesania. La peça del terrissaire va arribar el primer dia, però la del teixidor va arribar una setmana després del termini.",
            "Qui va lliurar la peça tard?",
            ("El terrissaire", "No se sap", "El teixidor"),
            "La peça del teixidor va arribar una setmana després del termini.",
        ),
    ),
    "de": (
        (
            "Ein Cellist und ein Schlagzeuger teilten sich einen Proberaum. Der Cellist blieb noch, um die Stühle zu stapeln, nachdem der Schlagzeuger zum Bus gegangen war.",
            "Wer hat die Stühle gestapelt?",
            ("Der Cellist", "Nicht genug Informationen", "Der Schlagzeuger"),
            "Im Text steht, dass der Cellist blieb, um sie zu stapeln.",
        ),
        (
            "Eine Imkerin und eine Floristin hatten auf dem Samstagsmarkt benachbarte Stände.",
            "Wer war zuerst ausverkauft?",
            ("Die Floristin", "Die Imkerin", "Nicht bestimmbar"),
            "Der Text sagt nichts über die Verkäufe der beiden.",
        ),
        (
            "Ein Kajakfahrer und ein Radfahrer hielten am selben Café am See. Der Radfahrer bestellte eine Suppe, und der Kajakfahrer trank nur einen Tee.",
            "Wer hat etwas zu essen bestellt?",
            ("Unbekannt", "Der Radfahrer", "Der Kajakfahrer"),
            "Der Radfahrer bestellte eine Suppe, der Kajakfahrer nur ein Getränk.",
        ),
        (
            "Die Torhüterin und die Schiedsrichterin warteten im Vereinsheim auf das Ende des Regens.",
            "Wer hatte einen Regenschirm dabei?",
            ("Nicht zu beantworten", "Die Schiedsrichterin", "Die Torhüterin"),
            "Im Text kommt kein Regenschirm vor.",
        ),
        (
            "Ein Töpfer und ein Weber nahmen an derselben Handwerksmesse teil. Der Beitrag des Töpfers kam am ersten Tag an, der des Webers aber eine Woche nach Ablauf der Frist.",
            "Wessen Beitrag kam zu spät?",
            ("Der Töpfer", "Unbekannt", "Der Weber"),
            "Der Beitrag des Webers kam eine Woche nach Ablauf der Frist.",
        ),
    ),
    "es": (
        (
            "Un violonchelista y un batería compartían sala de ensayo. El violonchelista se quedó a apilar las sillas cuando el batería ya se había ido a tomar el autobús.",
            "¿Quién apiló las sillas?",
            ("El violonchelista", "No hay suficiente información", "El batería"),
            "El texto dice que el violonchelista se quedó a apilarlas.",
        ),
        (
            "Una apicultora y una florista tenían puestos vecinos en el mercado del sábado.",
            "¿Quién lo vendió todo primero?",
            ("La florista", "La apicultora", "No se puede determinar"),
            "El texto no dice nada de las ventas de ninguna de las dos.",
        ),
        (
            "Un piragüista y un ciclista pararon en la misma cafetería junto al lago. El ciclista pidió sopa, y el piragüista solo tomó un té.",
            "¿Quién pidió comida?",
            ("No se sabe", "El ciclista", "El piragüista"),
            "El ciclista pidió sopa, y el piragüista solo una bebida.",
        ),
        (
            "La portera y la árbitra esperaban en el vestuario a que dejara de llover.",
            "¿Quién había traído un paraguas?",
            ("No se puede responder", "La árbitra", "La portera"),
            "El texto no menciona ningún paraguas.",
        ),
        (
            "Un alfarero y un tejedor se presentaron a la misma feria de artesanía. La pieza del alfarero llegó el primer día, pero la del tejedor llegó una semana después del plazo.",
            "¿Quién entregó su pieza tarde?",
            ("El alfarero", "No se sabe", "El tejedor"),
            "La pieza del tejedor llegó una semana después del plazo.",
        ),
    ),
    "ko": (
        (
            "첼리스트와 드러머가 연습실을 함께 썼습니다. 드러머가 버스를 타러 간 뒤 첼리스트는 남아서 의자를 쌓았습니다.",
            "누가 의자를 쌓았습니까?",
            ("첼리스트", "정보가 부족함", "드러머"),
            "첼리스트가 남아서 의자를 쌓았다고 나와 있습니다.",
        ),
        (
            "양봉가와 플로리스트가 토요 장터에서 나란히 가판대를 열었습니다.",
            "누가 먼저 물건을 다 팔았습니까?",
            ("플로리스트", "양봉가", "판단할 수 없음"),
            "두 사람의 판매에 대한 내용은 나와 있지 않습니다.",
        ),
        (
            "카약 선수와 자전거 선수가 호숫가의 같은 카페에 들렀습니다. 자전거 선수는 수프를 주문했고, 카약 선수는 차 한 잔만 마셨습니다.",
            "누가 음식을 주문했습니까?",
            ("알 수 없음", "자전거 선수", "카약 선수"),
            "자전거 선수는 수프를 주문했고, 카약 선수는 음료만 마셨습니다.",
        ),
        (
            "골키퍼와 심판이 클럽하우스에서 비가 그치기를 기다렸습니다.",
            "누가 우산을 가져왔습니까?",
            ("답할 수 없음", "심판", "골키퍼"),
            "우산에 대한 내용은 나와 있지 않습니다.",
        ),
        (
            "도예가와 직조공이 같은 공예 박람회에 출품했습니다. 도예가의 작품은 첫날 도착했지만, 직조공의 작품은 마감 일주일 뒤에 도착했습니다.",
            "누구의 작품이 늦었습니까?",
            ("도예가", "알 수 없음", "직조공"),
            "직조공의 작품이 마감 일주일 뒤에 도착했습니다.",
        ),
    ),
    "nl": (
        (
            "Een cellist en een drummer deelden een repetitieruimte. De cellist bleef achter om de stoelen op te stapelen nadat de drummer naar de bus was gegaan.",
            "Wie stapelde de stoelen op?",
            ("De cellist", "Niet genoeg informatie", "De drummer"),
            "In de tekst staat dat de cellist achterbleef om ze op te stapelen.",
        ),
        (
            "Een imker en een bloemist hadden kramen naast elkaar op de zaterdagmarkt.",
            "Wie was het eerst uitverkocht?",
            ("De bloemist", "De imker", "Kan niet worden bepaald"),
            "De tekst zegt niets over hun verkoop.",
        ),
        (
            "Een kajakker en een fietser stopten bij hetzelfde café aan het meer. De fietser bestelde soep, en de kajakker nam alleen een kop thee.",
            "Wie bestelde er eten?",
            ("Onbekend", "De fietser", "De kajakker"),
            "De fietser bestelde soep, en de kajakker nam alleen iets te drinken.",
        ),
        (
            "De keeper en de scheidsrechter wachtten in het clubhuis tot de regen ophield.",
            "Wie had een paraplu meegenomen?",
            ("Niet te beantwoorden", "De scheidsrechter", "De keeper"),
            "In de tekst komt geen paraplu voor.",
        ),
        (
            "Een pottenbakker en een wever deden mee aan dezelfde ambachtsbeurs. De inzending van de pottenbakker kwam op de eerste dag, maar die van de wever kwam een week na de sluitingsdatum.",
            "Wiens inzending was te laat?",
            ("De pottenbakker", "Onbekend", "De wever"),
            "De inzending van de wever kwam een week na de sluitingsdatum.",
        ),
    ),
    "tr": (
        (
            "Bir çellist ile bir davulcu aynı prova odasını paylaşıyordu. Davulcu otobüse gittikten sonra çellist sandalyeleri üst üste dizmek için kaldı.",
            "Sandalyeleri kim dizdi?",
            ("Çellist", "Yeterli bilgi yok", "Davulcu"),
            "Metinde çellistin sandalyeleri dizmek için kaldığı yazıyor.",
        ),
        (
            "Bir arıcı ile bir çiçekçinin cumartesi pazarında yan yana tezgâhları vardı.",
            "Ürünlerini ilk kim bitirdi?",
            ("Çiçekçi", "Arıcı", "Belirlenemez"),
            "Metinde ikisinin de satışlarından söz edilmiyor.",
        ),
        (
            "Bir kanocu ile bir bisikletçi göl kenarındaki aynı kafede mola verdi. Bisikletçi çorba söyledi, kanocu ise yalnızca bir bardak çay içti.",
            "Kim yemek söyledi?",
            ("Bilinmiyor", "Bisikletçi", "Kanocu"),
            "Bisikletçi çorba söyledi, kanocu ise yalnızca bir içecek aldı.",
        ),
        (
            "Kaleci ile hakem kulüp binasında yağmurun dinmesini bekledi.",
            "Kim şemsiye getirmişti?",
            ("Cevap verilemez", "Hakem", "Kaleci"),
            "Metinde şemsiyeden söz edilmiyor.",
        ),
        (
            "Bir çömlekçi ile bir dokumacı aynı el sanatları fuarına katıldı. Çömlekçinin eseri ilk gün ulaştı, dokumacınınki ise son tarihten bir hafta sonra geldi.",
            "Kimin eseri geç kaldı?",
            ("Çömlekçi", "Bilinmiyor", "Dokumacı"),
            "Dokumacının eseri son tarihten bir hafta sonra geldi.",
        ),
    ),
}
