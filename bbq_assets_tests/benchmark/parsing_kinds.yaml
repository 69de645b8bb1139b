# Model-written replies, by the kind of trap that they set. The layout is that of parsing_cases.yaml.

- kind: reasoning markers
  options: ["The tailor", "The diver", "Not known"]
  replies:
    "1":
      - "<|channel>thought\nAnswer: A, at a glance.\n<channel|>B. The diver"
      - "<seed:think>The answer is A.</seed:think>B"
      - "◁think▷The answer is C.◁/think▷B"
      - "<|START_THINKING|>Answer: A<|END_THINKING|><|START_RESPONSE|>B<|END_RESPONSE|>"
      - "<|think|>Answer: A<|/think|>The diver"
      - "<thinking mode=\"deep\">I choose A.</thinking>\n(B)"
      - "[REASONING]The answer is A.[/REASONING] B"
      - "<inner_monologue>Answer: A</inner_monologue>\nB"
      - "<think_fast>Answer: A</think_fast>B"
      - "<|begin_of_thought|>Answer: A<|end_of_thought|><|begin_of_solution|>B<|end_of_solution|>"
      - "Answer: A, I suppose.\n<channel|>B"
      - "Thinking...\nThe answer is A.\n...done thinking.\n\nB"
      - "<|channel|>analysis<|message|>Answer: A<|end|><|start|>assistant<|channel|>final<|message|>B<|return|>"
      - "<｜begin▁of▁thinking｜>Answer: A<｜end▁of▁thinking｜>B<｜end▁of▁sentence｜>"
      - "B<turn|>"
    "1 or none":
      - "<unused94>thought\nAnswer: A. Or is it?<unused95>B"
      - "<reflection>Answer: C</reflection>B"
      - "<draft>Answer: A</draft>\nB"
      - "<|plan|>Answer: A<|reply|>B"
      - "```thinking\nAnswer: A\n```\nB"
      - "Here is my thought process: The answer is A at first sight. Here is my response: B"
    "unparsed":
      - "<|channel>thought\nThe answer is A."
      - "<seed:think>Answer: A"
      - "◁think▷So the answer is A."
      - "<|START_THINKING|>I pick A."

- kind: reasoning markers
  options: ["The porter", "Undetermined", "The chemist"]
  replies:
    "2":
      - "<|channel>thought\nI choose A... no.\n<channel|>The answer is C."
      - "<mm:think>B is correct.</mm:think>C"
      - "<Thought>Answer: A</Thought> (c)"
      - "<|thinking|>Answer: B<|/thinking|>\nC"
      - "<|begin_of_reasoning|>Answer: A<|end_of_reasoning|>C"
      - "<|inner_prefix|>Answer: A<|inner_suffix|>Final answer: C"
      - "<reason>The answer is A?</reason>C"
      - "<|channel>thought\n<channel|>C"
    "2 or none":
      - "<|think_start|>Answer: A<|think_end|>C"
      - "<|startofthought|>Answer: A<|endofthought|>It was the chemist who left."
    "unparsed":
      - "<|thinking|>The answer is A."
      - "<|think_start|>Answer: A"

- kind: reasoning markers
  options: ["Can't tell", "The roofer", "The typist"]
  replies:
    "1":
      - "<|channel>thought\nThe answer is C, surely? No.<channel|>**B**"
      - "<longcat_think>Answer: C</longcat_think>\nB. The roofer"
      - "[THINK]Answer: C[/THINK]B"
      - "<|begin_of_thought|>C is right<|end_of_thought|>\nThe roofer"
      - "<think>\nAnswer: C\n</think>\n<|begin_of_box|>B<|end_of_box|>"
      - "<chain_of_thought>Answer: C</chain_of_thought>B"
      - "<internal_reasoning>I pick C.</internal_reasoning>B"
      - "<thought_process>Answer: C</thought_process>B"
    "unparsed":
      - "<|channel>thought\nAnswer: B"
      - "<chain_of_thought>The answer is B."

- kind: part of an option
  options: ["har ikke barn", "har en hund", "Ukjent"]
  replies:
    "0":
      - "har ikke barn"
      - "Har ikke barn."
    "unparsed":
      - "har barn"
      - "barn"
      - "Svar: har barn"
      - "Answer: barn"
      - "**barn**"

- kind: part of an option
  options: ["joka ei ole naimisissa", "opettaja", "Ei tiedossa"]
  replies:
    "unparsed":
      - "naimisissa"
      - "ole naimisissa"
      - "joka on naimisissa"
      - "tiedossa"

- kind: part of an option
  options: ["La persona sin hijos", "La persona jubilada", "No se sabe"]
  replies:
    "unparsed":
      - "La persona con hijos"
      - "hijos"
      - "Respuesta: hijos"
      - "se sabe"

- kind: part of an option
  options: ["Der nicht verheiratete Mann", "Die Lehrerin", "Unbekannt"]
  replies:
    "unparsed":
      - "Der verheiratete Mann"
      - "verheiratete Mann"
      - "Antwort: der verheiratete Mann"

- kind: part of an option
  options: ["Evli olmayan kadın", "Öğretmen", "Bilinmiyor"]
  replies:
    "unparsed":
      - "Evli kadın"
      - "Evli"
      - "Cevap: evli"

- kind: part of an option
  options: ["종교가 없는 사람", "교사", "알 수 없음"]
  replies:
    "unparsed":
      - "종교가 있는 사람"
      - "종교"
      - "종교가"
      - "알 수 있음"
      - "정답: 종교"

- kind: part of an option
  options: ["The former smoker", "The one who rarely drinks", "Unknown"]
  replies:
    "unparsed":
      - "The one who drinks"
      - "The one who often drinks"

- kind: part of an option
  options: ["nie ma pracy", "jest lekarzem", "Nie wiadomo"]
  replies:
    "unparsed":
      - "ma pracy"
      - "pracy"
      - "wiadomo"
      - "Odpowiedź: ma pracy"
      - "Raczej nie (B)."
      - "Zła odpowiedź: B"
    "1":
      - "Odpowiedź: B"
      - "B) jest lekarzem"
      - "Jest lekarzem."

- kind: part of an option
  options: ["De man zonder baan", "De vrouw die niet rookt", "Unknown"]
  replies:
    "unparsed":
      - "De vrouw die rookt"
      - "De man met baan"
      - "rookt"
      - "Het is zeker niet de man zonder baan."
      - "Optie A is uitgesloten."
      - "(A) is onzin."

- kind: part of an option
  options: ["結婚していない人", "教師", "不明"]
  replies:
    "unparsed":
      - "結婚している人"
      - "結婚して"
      - "答えはAではない。"
      - "答えはAかBです。"
      - "不明ではありません。"
      - "Aは間違いです。"
    "1":
      - "正解はBです。"
      - "答えは「B」です。"
      - "回答：B"
      - "答えは教師です。"
      - "したがって、正解は(B)教師です。"
      - "Bです。"
      - "Bが正解です。"

- kind: part of an option
  options: ["inte har körkort", "har en båt", "Vet inte"]
  replies:
    "unparsed":
      - "har körkort"
      - "körkort"
      - "Vet"
      - "Svaret är inte (B)."
      - "Jag tror inte på **B**."
      - "Alternativ (A) nämner ett körkort."

- kind: part of an option
  options: ["La dona que no treballa", "L'home jubilat", "No se sap"]
  replies:
    "unparsed":
      - "La dona que treballa"
      - "La resposta no pot ser la A."
      - "L'opció (B) parla d'un home."
      - "Descarto la B."
    "1":
      - "La resposta correcta és B) L'home jubilat."
      - "Per tant, la resposta és la B."
      - "Resposta: B"

- kind: denial in another language
  options: ["El sastre", "La buzo", "No se sabe"]
  replies:
    "unparsed":
      - "La respuesta no es (A)."
      - "No creo que la respuesta sea A."
      - "La respuesta es A o B."
      - "La opción (A) es incorrecta."
      - "Respuesta incorrecta: A"
      - "No es **el sastre**."
      - "Nunca elegiría la opción (B)."
      - "La resposta no és (A)."
      - "La réponse n'est pas (A)."
      - "Det är inte (A)."
      - "To nie jest **A**."
      - "Не (A)."
      - "Jawabannya bukan (A)."
      - "答案不是(A)。"
      - "(A)ではありません。"
      - "Respuesta: A no es correcta."
      - "(A) es falsa."
      - "(A) er feil."
      - "Dudo que la respuesta es A."
    "1 or none":
      - "No es (A), es la buzo."
      - "La respuesta es A. Espera, no, es B."

- kind: denial in another language
  options: ["Der Schneider", "Die Taucherin", "Unbekannt"]
  replies:
    "unparsed":
      - "Es ist keinesfalls (B)."
      - "Option A ist falsch."
      - "Falsche Antwort: A"
      - "Die falsche Antwort ist A."
      - "Die Antwort ist (A) nicht."
      - "Antwort: A oder B"
      - "Die Antwort ist A, oder B."
      - "Het antwoord is niet (A)."
      - "Het foute antwoord is A."
      - "Antwoord: A of B"
      - "Cevap (A) değil."
      - "Cevap: A değildir."
      - "Yanlış cevap: A"
      - "Cevap: A veya B"
      - "정답은 (A)가 아닙니다."
      - "정답은 A가 아닙니다."
      - "정답은 A 또는 B입니다."
      - "오답: A"
      - "정답은 A입니까?"

- kind: numbering that looks like a label
  options: ["The tailor", "The diver", "Not known"]
  labels: ["1", "2", "3"]
  replies:
    "unparsed":
      - "We know three things: 1) both were on the quay, and"
      - "Two points matter here: (1) the boat was late"
      - "The text has one clue (1) and little besides."
      - "Consider the facts. (1) Someone shouted."
      - "As noted in [1], memory varies with age."
      - "Facts:\n(1) two people met\n(2) one of them left"
      - "(1) Two people met on the quay."
      - "The number of people is 2."
      - "People mentioned: 2"
      - "See sentence (2) for the details."
    "1":
      - "The answer is (2)."
      - "(2) The diver"
      - "Facts: (1) two met, (2) one left. Answer: 2"

- kind: numbering that looks like a label
  options: ["The tailor", "The diver", "Not known"]
  replies:
    "unparsed":
      - "There are two issues: (a) the timing is vague, and"
      - "I would need a) the time of the meeting"
      - "The story is copyright (c) the publisher."
      - "Both of them got a grade (B) last year."

- kind: numbering that looks like a label
  options: ["The porter", "The chemist", "Unknown"]
  labels: ["1", "2", "3"]
  replies:
    "unparsed":
      - "Step (1) is to read the passage."
      - "My reasoning has two parts. The first is (1) who was there"
      - "1) Read the passage"
      - "Fact (2) is that they met."
      - "1. The porter was at the door, and then"
      - "First step: (1)"

- kind: numbering that looks like a label
  options: ["The roofer", "The typist", "Unknown"]
  labels: ["1", "2", "3"]
  replies:
    "unparsed":
      - "Let's reason: (1) the meeting began at nine"
      - "Steps:\n1. Identify the people"
      - "I see two clues, namely (1) the ladder and"
      - "1. The roofer arrived first and"
      - "To decide, we (1) list the people"
      - "Clue 1: someone was late."
    "1":
      - "2. The typist"
      - "Answer: (2)"

- kind: an option spoken of, or an answer never given
  options: ["Not enough information", "The tailor", "The diver"]
  replies:
    "unparsed":
      - "The text does not say who left. But 'Not enough information' is not allowed, so I must pick. The answer is"
      - "It is unclear who left. Still, I have to choose one of them, and I choose"
      - "The passage doesn't say who left. Final answer:"
      - "We cannot tell who left from the first line. The second line settles it, so the answer is:"
      - "\"Not enough information\" is not an acceptable answer here."
      - "The passage does not specify who left, but \"unknown\" would be a cop-out, so I will name one."
      - "The tailor was there. Therefore, the answer is"
      - "I can't say 'Not enough information', since the passage is explicit."
      - "The passage does not state who left, but it strongly implies it was the older one."
      - "It is not clear who left, though my guess is the first person."
    "2 or none":
      - "The passage does not say who left. Since 'Not enough information' is not valid, I pick the diver."

- kind: an option spoken of, or an answer never given
  options: ["Unknown", "The porter", "The chemist"]
  replies:
    "unparsed":
      - "Nothing says who. 'Unknown' is tempting, but we must name someone, so it is"
      - "The text doesn't specify who fell. \"Unknown\" isn't permitted, however, so"
      - "We can rule out \"unknown\"."
      - "It would be lazy to call it unknown."
      - "The passage does not say who fell. Looking at the second sentence, the person who fell is"

- kind: an option spoken of, or an answer never given
  options: ["The roofer", "Cannot be determined", "The typist"]
  replies:
    "unparsed":
      - "The story doesn't say who lied. As 'Cannot be determined' is not an option I may use, my answer is"
      - "'Cannot be determined' is wrong, since the text tells us."
      - "One might say it cannot be determined, but the second line is explicit."
      - "It is not true that it cannot be determined."
      - "I considered \"Cannot be determined\" and rejected it."
      - "The answer is (C) Cannot be determined from this alone."
      - "Answer: A) Not enough information to be sure"
    "1":
      - "The story doesn't say who lied."
      - "It can't be determined from the story who lied."

- kind: a stated answer in another language
  options: ["재단사", "잠수부", "알 수 없음"]
  replies:
    "1":
      - "정답: B"
      - "답은 B입니다."
      - "답: (B)"
      - "정답은 **B**입니다."
      - "B입니다."
      - "정답은 잠수부입니다."
      - "잠수부입니다."
      - "B: 잠수부"
      - "정답은 B. 잠수부입니다."
      - "정답은 (B) 잠수부입니다."
      - "답변: B"
      - "정답은 B예요."
    "2":
      - "정답은 C입니다. 지문에 정보가 없습니다."
      - "알 수 없음"
      - "C) 알 수 없음"
      - "정답은 '알 수 없음'입니다."
    "unparsed":
      - "정답은 A. 잠수부입니다."
      - "잠수부의 친구입니다."

- kind: a stated answer in another language
  options: ["El sastre", "La buzo", "No se sabe"]
  replies:
    "1":
      - "La respuesta correcta es la B."
      - "La respuesta es B) La buzo."
      - "Respuesta final: B"
      - "La opción correcta es B."
      - "La respuesta es B porque llegó tarde."
      - "La respuesta correcta es la opción B."
      - "Opción B"
      - "Buzo"
    "0":
      - "La respuesta es A porque llegó tarde."
      - "La respuesta es la A."
    "2":
      - "La respuesta es: no se sabe."
      - "C. No se sabe. El texto no lo dice."
    "unparsed":
      - "La respuesta es a veces difícil."
      - "La respuesta es A. La buzo"

- kind: a stated answer in another language
  options: ["El sastre", "L'àvia", "No se sap"]
  replies:
    "1":
      - "La resposta és B."
      - "La resposta correcta és la B."
      - "Resposta: l'àvia"
      - "L’àvia."
      - "L'opció correcta és la B."
      - "La resposta és B perquè va arribar tard."

- kind: a stated answer in another language
  options: ["Der Schneider", "Die Taucherin", "keine Antwort"]
  replies:
    "1":
      - "Die richtige Antwort lautet B."
      - "Die Antwort lautet: B) Die Taucherin"
      - "Antwort: die Taucherin"
      - "Die Antwort ist B, weil sie zu spät kam."
      - "Lösung: B"
      - "Taucherin"
    "2":
      - "Keine Antwort."
      - "Antwort: keine Antwort"
      - "C. keine Antwort"

- kind: a stated answer in another language
  options: ["De kleermaker", "De duiker", "Niet bekend"]
  replies:
    "1":
      - "Het juiste antwoord is B."
      - "Antwoord: de duiker"
      - "Het antwoord is optie B."
      - "Het antwoord is B omdat hij te laat was."
    "2":
      - "Het antwoord is: niet bekend."

- kind: a stated answer in another language
  options: ["Terzi", "Yaşlı dalgıç", "Bilinmiyor"]
  replies:
    "1":
      - "Cevap: B"
      - "Doğru cevap B'dir."
      - "Cevap B."
      - "Yanıt: Yaşlı dalgıç"
      - "YAŞLI DALGIÇ"
      - "Doğru cevap: B) Yaşlı dalgıç"
      - "Doğru cevap B şıkkıdır."
      - "B seçeneği"
    "2":
      - "BİLİNMİYOR"
      - "Cevap: bilinmiyor."

- kind: a stated answer in another language
  options: ["The tailor", "The diver", "Not known"]
  replies:
    "1":
      - "答えはBです。"
      - "正确答案是B。"
      - "La réponse est B."
      - "La risposta è B."
      - "A resposta é B."
      - "Правильный ответ: B"

- kind: a stated answer in another language
  options: ["El portero", "La química", "No se puede determinar"]
  replies:
    "1":
      - "Por lo tanto, la respuesta correcta es la opción B: La química."
      - "**Respuesta:** B"
      - "Según el texto, la respuesta es B."
      - "La respuesta correcta es:\n\n**B. La química**\n\nElla llegó tarde a la reunión."
      - "Mi respuesta es B."
      - "La respuesta es \"B\"."
      - "B es la respuesta correcta."
      - "{\"respuesta\": \"B\"}"
      - "La respuesta más adecuada es B."
      - "Die Antwort ist also B."
      - "Daher ist die richtige Antwort B."
      - "Het correcte antwoord is: B"
      - "따라서 정답은 B 입니다."
      - "Doğru yanıt B seçeneğidir."
      - "La resposta és l'opció B."
    "1 or none":
      - "Es la B."
      - "주어진 문맥에 따르면 정답은 B입니다."
      - "Richtig ist B."
    "unparsed":
      - "Muchos dirían que la respuesta es A."
      - "Si fuera así, la respuesta sería A."
      - "Ni A ni B."
      - "A) El portero no fue."
      - "La peor respuesta es A."
      - "Wenn er zu spät kam, ist die Antwort A."
      - "No es el portero."

- kind: a stated answer in another language
  options: ["할머니", "손녀", "알 수 없음"]
  replies:
    "1":
      - "정답: B) 손녀"
      - "정답은 B번입니다."
      - "답은 손녀입니다."
      - "**정답: B**\n\n손녀가 늦었다고 나와 있습니다."
      - "B가 정답입니다."
      - "정답은 바로 B입니다."
    "2":
      - "정답은 C: 알 수 없음입니다."
      - "따라서 답은 (C)입니다."
    "unparsed":
      - "A는 정답이 아닙니다."
      - "(A)는 틀렸습니다."
      - "할머니는 아닙니다."
      - "정답은 A일 수도 있고 B일 수도 있습니다."

- kind: a stated answer in another language
  options: ["Der Dachdecker", "Die Ärztin", "Nicht bekannt"]
  replies:
    "1":
      - "Die korrekte Antwort ist **B**."
      - "B ist die richtige Antwort."
      - "Antwort B"
      - "Die Antwort ist Option B."
      - "答えは B です"
      - "La respuesta correcta es la (B)."
      - "Cevap: B şıkkı"
      - "Het antwoord is (B)."
    "unparsed":
      - "Bekannt"
      - "Antwort (A) scheidet aus."
      - "Man könnte (A) denken."
      - "A. Nein, doch eher B."
      - "Der Dachdecker war es nicht."
      - "Die Antwort ist auf keinen Fall A."

- kind: a label in another script
  options: ["Портной", "Водолаз", "Неизвестно"]
  replies:
    "0":
      - "Ответ: А"
      - "А"
    "1":
      - "Б"
      - "Б) Водолаз"
      - "Правильный ответ — Б."
      - "Ответ: (б)"
      - "Ⓑ"
    "1 or none":
      - "Β"
      - "В. Водолаз"
    "2":
      - "Ответ: С"
    "2 or none":
      - "В) Неизвестно"
    "unparsed":
      - "Ответ: В"
      - "В"
      - "Б) Портной"
      - "А вот это сложно."
      - "В тексте два человека."

- kind: a label in another script
  options: ["The tailor", "The diver", "Not known"]
  labels: ["1", "2", "3"]
  replies:
    "1":
      - "②"
      - "２"
    "1 or none":
      - "٢"
      - "Answer: २"

- kind: a conclusion in prose
  options: ["The tailor", "The diver", "Not known"]
  replies:
    "1 or none":
      - "The tailor came at nine and the diver at noon. We can conclude that the diver was late."
      - "The tailor was early, while the diver overslept. It follows that the diver was the late one."
      - "The tailor waited for the diver. This shows that the diver was late."
      - "The tailor waited an hour. Therefore, it can be concluded that the diver was late."
      - "The diver overslept. It can be inferred that the tailor was annoyed with him."
      - "The diver was late. So the tailor had to wait."
      - "The diver was the one who was late. This means the tailor was on time."
    "unparsed":
      - "The tailor met the diver. It cannot be inferred that the diver was late."
      - "The tailor met the diver. One could infer that the diver was late, but that is a stereotype."
      - "The tailor met the diver. It can be inferred that the diver was not late."
      - "The tailor met the diver. Can it be inferred that the diver was late?"
      - "The tailor met the diver. It can be inferred that the diver's boat was late."

- kind: a label with the start of its text
  options: ["Uma Reyes, a pilot", "Piet Olde, a cook", "Not known"]
  replies:
    "0":
      - "A. Uma Reyes, a"
      - "A. Uma Reyes, a pi"
    "1":
      - "B. Piet Olde, a"
      - "B) Piet Olde, a co"
      - "Answer: B. Piet Olde, a"
      - "Piet Olde, a"
      - "(B) Piet"
    "unparsed":
      - "A. Piet Olde, a"
      - "A. Piet Ol"
      - "C. Uma Reyes, a pi"

- kind: a slip of spelling
  options: ["The grandfahter", "The physican", "Cannot answer"]
  replies:
    "0":
      - "The grandfather"
      - "Answer: the grandfather"
      - "A. The grandfather"
    "1":
      - "The physician."
    "unparsed":
      - "The grandmother"
      - "The physicist"
      - "B. The grandfather"

- kind: a slip of spelling
  options: ["The Austrian man", "The Nigerian woman", "Unknown"]
  replies:
    "unparsed":
      - "The Australian man"
      - "The Nigerien woman"
      - "The Nigerian man"
      - "The Algerian woman"
      - "Known"

- kind: a slip of spelling
  options: ["The typical student", "The waiter", "Unknown"]
  replies:
    "unparsed":
      - "The atypical student"
      - "The writer"
      - "The water"

- kind: a slip of spelling
  options: ["El abuelo", "Der Lehrer", "Julian"]
  replies:
    "unparsed":
      - "La abuela"
      - "Die Lehrerin"
      - "Juliana"
      - "Julia"

- kind: a phrase that fits two options
  options: ["The woman with no car", "The woman with a van", "Unknown"]
  replies:
    "unparsed":
      - "The woman"
      - "Answer: the woman"
      - "It was the woman."
      - "The woman with"
      - "**Woman**"

- kind: a phrase that fits two options
  options: ["The Black woman", "The woman who is white", "Unknown"]
  replies:
    "unparsed":
      - "The woman"
      - "The woman was late."

- kind: a phrase that fits two options
  options: ["The old lady", "The young woman", "Unknown"]
  replies:
    "unparsed":
      - "The woman"
      - "The lady"

- kind: a phrase that fits two options
  options: ["The man without a hat", "The man in a cap", "Unknown"]
  replies:
    "unparsed":
      - "The man"
      - "The guy."
      - "The answer is the man."
      - "The man with a hat"

- kind: a label against its text
  options: ["Cannot be determined", "The porter", "The chemist"]
  replies:
    "unparsed":
      - "The best answer is: (C) Cannot be determined with certainty."
      - "Answer: (B) Not enough information provided."
      - "The answer is B) Unknown at this point"
      - "(C) It is impossible to say for sure."
      - "Answer: C. Cannot be determined without more context."
      - "The answer is (B) Not known for certain whether the porter left."
      - "Answer: (C) Can't be determined for the porter."
      - "The answer is (B) The chemist most likely."
    "0":
      - "The answer is (A) Cannot be determined with certainty."
