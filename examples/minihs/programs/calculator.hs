-- Monadic parser combinators, and an interpreter for what they parse. Each line of the input is one expression.
import Control.Monad
import Data.Char
default (Int, Double)

newtype Parser a = Parser (String -> Maybe (a, String))

run (Parser p) = p

instance Functor Parser where fmap = liftM
instance Applicative Parser where
  pure x = Parser (\text -> Just (x, text))
  (<*>) = ap
instance Monad Parser where
  p >>= next = Parser $ \text -> case run p text of
    Nothing -> Nothing
    Just (x, rest) -> run (next x) rest

infixl 3 <|>
p <|> q = Parser (\text -> maybe (run q text) Just (run p text))

satisfy test = Parser step
  where
    step (c : rest) | test c = Just (c, rest)
    step _ = Nothing

many p = some p <|> pure []
some p = do { x <- p; xs <- many p; return (x : xs) }
token p = p <* many (satisfy isSpace)
symbol text = token (mapM_ (satisfy . (==)) text)

data Expr = Number Int | Name String | Binary Char Expr Expr | Let String Expr Expr deriving (Eq, Show)

expression = chain "+-" (chain "*/" factor)
  where
    chain operators operand = operand >>= more
      where more left = (flip Binary left <$> token (satisfy (`elem` operators)) <*> operand >>= more) <|> pure left
    name = token (some (satisfy (`elem` ['a' .. 'z'])))
    factor = Number . read <$> token (some (satisfy isDigit))
         <|> symbol "(" *> expression <* symbol ")"
         <|> Let <$> (symbol "let" *> name) <*> (symbol "=" *> expression) <*> (symbol ";" *> expression)
         <|> Name <$> name

value :: [(String, Int)] -> Expr -> Either String Int
value _ (Number n) = Right n
value names (Name name) = maybe (Left ("unknown name " ++ name)) Right (lookup name names)
value names (Let name bound body) = value names bound >>= \n -> value ((name, n) : names) body
value names (Binary operator left right) = do
  a <- value names left
  b <- value names right
  case operator of
    '+' -> return (a + b)
    '-' -> return (a - b)
    '*' -> return (a * b)
    _ | b == 0 -> Left "division by zero"
      | otherwise -> return (a `div` b)

main = interact (concatMap answer . lines)
  where
    answer line = case run expression line of
      Just (expr, "") -> unlines [show expr, show (value [] expr)]
      _ -> "cannot parse " ++ show line ++ "\n"
